import subprocess

import requests


def test_promtool_accepts_the_metrics(node):
    awkward_name = 'a "quoted\\ name\non two lines'
    node.sql("Shop", f"CREATE QUEUE [{awkward_name}]; CREATE SERVICE [{awkward_name}] ON QUEUE [{awkward_name}]")
    node.send("Delivered")
    node.send("Held for want of a contract", to=awkward_name)
    node.send("Held for want of a service", to="Nobody")

    answer = requests.get(f"{node.url}/metrics", auth=node.credentials, timeout=60)
    assert answer.ok, answer.text
    assert '"Jobs"' in answer.text
    check = subprocess.run(["promtool", "check", "metrics"], input=answer.text, capture_output=True, text=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
