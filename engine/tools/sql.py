"""The `sql` tool."""

from urllib.parse import unquote

from django.conf import settings

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject
from engine.credentials import credential
from engine.net.failures import misconfigured, refused
from engine.throttling.hosts import host_of
from engine.tools import _sqlite
from engine.tools._lazy_import import preload
from engine.tools._query import PLACEHOLDER, Query
from engine.tools._schema import closed, credential_name, declared_effect, field, record


class Sql(ToolsNode):
    name = "sql"
    description = "Runs one SQL statement, with bound parameters, on a PostgreSQL or SQLite database."
    effect = "once"
    config_schema = closed(
        "connection",
        "query",
        connection=credential_name("Connection", "The credential that holds the database's URL."),
        query=field("string", "Query", "One statement, with :name for each parameter.", pattern=r"\S"),
        effect=declared_effect("none")
        | {"description": "With `none` the query may only read. To write, say `repeatable` or `once`."},
        max_rows=field("integer", "Most rows", "More than this fail the step.", minimum=1),
    )
    input_schema = record(params=field("object", "Parameters", "A value for each :name in the query."))
    output_schema = record(
        "rows",
        "count",
        rows=field("array", "Rows", "One object a row, by column name.", items={"type": "object"}),
        count=field("integer", "Count", "How many rows were returned, or else changed.", minimum=0),
    )

    def effect_for(self, config: JsonObject) -> str:
        return str(config.get("effect", "none"))

    def check_config(self, config: JsonObject) -> list[str]:
        if "{{ " in config["query"]:
            return [
                "`query` is not evaluated. Write :name in it, and give the value in the input's `params`."
            ]
        return []

    def check_available(self, config: JsonObject) -> None:
        credential(config["connection"])

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        url = credential(config["connection"])
        return None if url.startswith("sqlite:") else host_of(url) or f"sql {config['connection']}"

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        config, params = context.config, input_data.get("params", {})
        for found in PLACEHOLDER.finditer(config["query"]):
            if found["name"] and found["name"] not in params:
                raise refused(f"The query has :{found['name']}, but the input's `params` has no such value.")
        limit = settings.TOOLSNODE_SQL_MAX_ROWS
        query = Query(
            text=config["query"],
            params=params,
            write=self.effect_for(config) != "none",
            once=self.effect_for(config) == "once",
            max_rows=min(config.get("max_rows", limit), limit),
        )
        url = credential(config["connection"])
        if url.startswith("sqlite:///"):
            return await _sqlite.run(unquote(url.removeprefix("sqlite:///")), query)
        if url.startswith(("postgres://", "postgresql://")):
            await preload("_postgres")
            from engine.tools import _postgres

            return await _postgres.run(url, query)
        raise misconfigured(
            f"The credential '{config['connection']}' must be a postgresql:// or sqlite:/// URL."
        )
