from tests.pages.conftest import name, run_of, site, visit

__all__ = ["name", "run_of", "site", "visit"]
