"""The HTTP API of flows and runs."""

from ninja import Router

from engine.api import flows, runs

router = Router()
router.add_router("", flows.router)
router.add_router("", runs.router)
