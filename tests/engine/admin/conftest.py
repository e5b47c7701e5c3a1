from tests.engine.web.conftest import name, run_of, site, visit

__all__ = ["name", "run_of", "site", "visit"]
