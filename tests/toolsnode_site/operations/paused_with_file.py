"""A run that is paused with an attachment, and reads it once someone decides."""

from engine import ExecutionContext, tool

TOOLS = {"TOOLSNODE_TOOLS": f"tests.support.tools,{__name__}"}
FLOW = """
name: with_file
nodes:
  ask: {tool: probe, config: {pause: true}}
  shout: {tool: shout, needs: [ask], retry: {attempts: 1}}
"""


@tool(effect="none")
async def shout(file: dict, context: ExecutionContext) -> dict:
    return {"loud": await context.attach((await context.read(file)).upper(), "loud.txt")}


def upload(site, data=b"an invoice"):
    return site.api("admin").post("/attachments", files={"file": ("invoice.txt", data)})


def download(site, reference):
    return site.api("admin").get(f"/attachments/{reference['attachment']}")


def pause(site):
    api = site.api("admin")
    return api.wait(api.start(api.publish(FLOW), {"file": upload(site).json()}), "waiting")


def finish(site, run):
    """Returns the bytes that the run made of its file."""
    api = site.api("admin")
    api.decide(api.tasks(run)[0])
    return download(site, api.wait(run, "succeeded")["output"]["shout"]["loud"]).content
