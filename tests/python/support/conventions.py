"""Checks dbt's artifacts against the project's modelling conventions."""


def find_convention_violations(manifest, catalog):
    """Return a message for each convention that a model, seed or source violates."""
    violations = []
    for id_, model in manifest["nodes"].items():
        if model["resource_type"] not in {"model", "seed"}:
            continue
        tests = [
            manifest["nodes"].get(child, {}).get("test_metadata", {}).get("name")
            for child in manifest["child_map"][id_]
        ]
        sources = [
            parent
            for parent in model["depends_on"].get("nodes", [])
            if parent.startswith("source.")
        ]
        described = {name for name, column in model["columns"].items() if column["description"]}
        may_read_source = model["fqn"][1] == "staging" or model["name"].endswith("__load_days")
        rules = {
            "a description": model["description"],
            "every column described": described == set(catalog["nodes"][id_]["columns"]),
            "a tested key": {"unique", "unique_key"} & set(tests),
            "sources only in staging, one each": len(sources) <= may_read_source,
            "a contract": model["fqn"][1] != "marts" or model["contract"]["enforced"],
            "no dialect in its SQL": "target.type" not in model["raw_code"],
        }
        violations += [
            f"{model['name']} needs {rule}" for rule, is_met in rules.items() if not is_met
        ]
    for id_, source in manifest["sources"].items():
        described = {name for name, column in source["columns"].items() if column["description"]}
        violations += [
            f"{id_}.{name} needs a description"
            for name in set(catalog["sources"][id_]["columns"]) - described
        ]
    return violations
