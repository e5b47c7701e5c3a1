"""The private parts of libraries that ToolsNode relies on. If one fails, adapt the module that it names."""

import inspect
from io import BytesIO

from django.core.handlers.asgi import ASGIHandler
from django.db.backends.postgresql.base import DatabaseWrapper
from openpyxl import Workbook
from twisted.internet.testing import StringTransport
from twisted.web.http import HTTPChannel, Request

from engine.tabular.records import BadCell
from engine.tabular.workbook import open_workbook, sheet_records, with_merged_cells
from toolsnode_site.web.api.handler import ApiHandler
from toolsnode_site.web.twisted_internals import request_path


def test_the_api_handler_sets_every_attribute_that_djangos_own_does():
    assert vars(ASGIHandler()).keys() == vars(ApiHandler()).keys() - {"_starts", "_decisions", "_security"}
    assert inspect.iscoroutinefunction(ASGIHandler._get_response_async)
    assert list(inspect.signature(ASGIHandler._get_response).parameters) == ["self", "request"]


def test_the_postgres_backend_overrides_a_method_that_django_gives_to_its_pool():
    assert "configure=self._configure_connection" in inspect.getsource(DatabaseWrapper)


def test_twisted_internals_gives_the_path_before_the_body():
    paths = []

    class Arriving(Request):
        def gotLength(self, length):
            paths.append(request_path(self.channel))

    channel = HTTPChannel()
    channel.requestFactory = Arriving
    channel.makeConnection(StringTransport())
    channel.dataReceived(b"POST /api/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n")
    assert paths == [b"/api/x"]


def test_workbook_gets_hidden_rows_merged_cells_and_formulas_from_openpyxls_parser():
    written, file = Workbook(), BytesIO()
    written.active.append(["merged", 1])
    written.active.append([None, "=B1"])
    written.active.merge_cells("A1:A2")
    written.active.row_dimensions[2].hidden = True
    written.save(file)

    sheet = open_workbook(file).active
    first, second = with_merged_cells(sheet, sheet_records(sheet))

    assert (first.cells, first.is_hidden) == (["merged", 1], False)
    assert (second.cells[0], type(second.cells[1]), second.is_hidden) == ("merged", BadCell, True)
