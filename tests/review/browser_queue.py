import uuid

from tests.review.flows import pausing_flow

BIG = 3544790567247868102
MARKUP = "<img src=x onerror=alert(1)></textarea></script></hx-partial>"


def ready(page, task=None):
    """Waits until the task page takes keys, which it does once its task has been on screen for a moment."""
    shown = f"[data-task='{task['id']}']" if task else "*"
    page.wait_for_selector(f"#task-pane[data-ready] > {shown}")
    return page


class BrowserQueue:
    """A queue of its own on the shared deployment."""

    def __init__(self, deployment, open_page):
        self.deployment, self._open_page = deployment, open_page
        self.api, self.name = deployment.api("admin"), f"q{uuid.uuid4().hex[:8]}"

    def start(self, *inputs, review=None, **node):
        self.api.publish(pausing_flow(self.name, review={"queue": self.name, **(review or {})}, **node))
        runs = [self.api.start(self.name, each) for each in inputs]
        return [self.api.tasks(self.api.wait(run, "waiting"))[0] for run in runs]

    def open(self, task=None, user="operator"):
        path = f"/inbox/{task['id']}/" if task else "/inbox/"
        page = self._open_page(self.deployment, user, f"{path}?queue={self.name}")
        return ready(page, task) if task else page

    def passed_on(self, task):
        return self.api.wait(task["run"], "succeeded")["steps"]["last"]["input"]

    def task(self, task):
        return self.api.get(f"/tasks/{task['id']}").json()

    def hold(self, seconds):
        code = f"from review.models import Queue; Queue(name={self.name!r}, undo_seconds={seconds}).save()"
        self.deployment.cli("shell", "-c", code)
