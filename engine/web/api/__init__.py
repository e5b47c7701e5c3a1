"""The HTTP API of flows and runs."""

from ninja import Router

from engine.web.api import attachments, events, flows, hooks, pausing, reruns, restores, run_list, runs

router = Router()
router.add_router("", flows.router)
router.add_router("", pausing.router)
router.add_router("", runs.router)
router.add_router("", run_list.router)
router.add_router("", reruns.router)
router.add_router("", events.router)
router.add_router("", attachments.router)
router.add_router("", restores.router)
router.add_router("", hooks.router)
