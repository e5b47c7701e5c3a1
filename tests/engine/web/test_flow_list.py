def test_flows_are_listed_by_name_a_page_at_a_time(api_as, settings):
    for name in "cab":
        api_as("admin").publish(f"{{name: {name}, description: Of {name}, nodes: {{a: {{tool: echo}}}}}}")
    api = api_as("viewer")
    first = api.get("/flows?limit=2").json()
    assert first["items"] == [
        {"name": name, "version": 1, "description": f"Of {name}", "paused": False} for name in "ab"
    ]
    last = api.get(f"/flows?cursor={first['next']}").json()
    assert ([each["name"] for each in last["items"]], last["next"]) == (["c"], None)
    assert api.get("/flows?cursor=%00").status_code == 422
    settings.TOOLSNODE_MAX_PAGE_BYTES = 10
    assert api.get("/flows").json()["next"] == "a"
