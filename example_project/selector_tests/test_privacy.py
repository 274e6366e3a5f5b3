def test_what_reads_personal_data_is_tagged(selector_project):
    downstream = selector_project.select("stg_members+", target="prod")

    untagged = [name for name in downstream if "pii" not in downstream.nodes[name].tags]

    assert untagged == []
