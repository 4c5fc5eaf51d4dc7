import os
import subprocess
from pathlib import Path

import requests


def test_schemathesis_finds_no_server_error(node, tmp_path):
    # The many leases that are left to expire would switch the queue off.
    node.sql("Shop", "ALTER QUEUE Jobs WITH POISON_MESSAGE_HANDLING (STATUS = OFF)")
    node.send("Something to peek at")
    login = requests.post(f"{node.url}/v1/tokens", json={}, auth=node.credentials, timeout=60).json()
    bearer = f"Bearer {login['token']}"
    environment = {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzz_hooks.py")),
        "FUZZ_URL": node.url,
        "FUZZ_BEARER": bearer,
        "FUZZ_TOKEN_ID": login["id"],
        "FUZZ_PASSWORD": node.password,
    }
    command = [
        "schemathesis",
        "run",
        f"{node.url}/openapi.json",
        f"--url={node.url}",
        f"--header=Authorization: {bearer}",
        "--checks=not_a_server_error",
        "--phases=examples,coverage,fuzzing",
        "--max-examples=25",
        "--generation-deterministic",
        "--request-timeout=60",
        "--suppress-health-check=all",
    ]
    subprocess.run(command, env=os.environ | environment, cwd=tmp_path, check=True, timeout=240)

    status = requests.get(f"{node.url}/v1/status", headers={"Authorization": bearer}, timeout=60)
    assert status.ok, "The run lost its login, so it tested little"
