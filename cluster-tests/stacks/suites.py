"""Runs the drivers' own test suites. Usage: suites.py FOLDER [SUITE...]"""

import os
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from node import HOST, PASSWORD, Database, Node

PORT = 1433  # Some of the tests cannot be given another.
TEST_SECONDS = 30
SUITE_SECONDS = 600
GOAL = 0.95

# Where pytest runs, its environment variables and its arguments.
Invocation = tuple[Path, dict[str, str], list[str]]


def unpack_source(name: str, folder: Path, scratch: Path) -> Path:
    """Returns the root of the source package of the installed version."""
    release = f"{name}-{version(name)}"
    archive = folder / f"{release}.tar.gz"
    if not archive.exists():
        options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--no-binary", name, "--dest", str(folder)]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{name}=={version(name)}"], check=True)
    with tarfile.open(archive) as source:
        source.extractall(scratch, filter="data")
    return scratch / release


def pyodbc(database: Database, folder: Path, scratch: Path) -> Invocation:
    """The other files are for other servers. No test in this one names another host."""
    settings = {"PYODBC_SQLSERVER": database.odbc_settings}
    return unpack_source("pyodbc", folder, scratch), settings, ["tests/sqlserver_test.py"]


def pymssql(database: Database, folder: Path, scratch: Path) -> Invocation:
    settings = {"SERVER": HOST, "IPADDRESS": HOST, "PORT": str(PORT), "PASSWORD": PASSWORD, "DATABASE": database.name}
    arguments = [
        "tests",
        # The unmarked tests need no server, and would only improve the score.
        *("-m", "mssql_server_required"),
        # Its tests look up a made-up host, or connect to a port that is not the node's.
        "--ignore=tests/test_config.py",
    ]
    environment = {f"PYMSSQL_TEST_{name}": value for name, value in settings.items()}
    return unpack_source("pymssql", folder, scratch), environment, arguments


def python_tds(database: Database, folder: Path, scratch: Path) -> Invocation:
    shutil.copytree(os.environ["PYTDS_TESTS"], scratch / "tests", ignore=shutil.ignore_patterns(".*"))
    # The other files need no server, except for fedauth_test.py, which logs in to Azure.
    files = "all_test connected_test connection_closing_tests connection_pool_tests connection_test params_tests"
    files += " sqlalchemy_test transaction_test types_test"
    left_out = [
        "all_test.py::BadConnection::test_bad_host",  # Looks up a made-up host.
        "all_test.py::BadConnection::test_instance_and_port",  # Names another instance and port.
        "all_test.py::test_get_instances",  # Asks a SQL Server Browser.
        "connected_test.py::test_with_sso",  # Asks a Kerberos server.
        "connection_test.py::test_failover_partner",  # Connects to an address on the local network.
    ]
    arguments = [f"tests/{file}.py" for file in files.split()] + [f"--deselect=tests/{test}" for test in left_out]
    settings = {
        "HOST": HOST,
        "DATABASE": database.name,
        "SQLUSER": "sa",
        "SQLPASSWORD": PASSWORD,
        "PYTHONPATH": "tests",
    }
    return scratch, settings, arguments


SUITES = {"pyodbc": pyodbc, "pymssql": pymssql, "python-tds": python_tds}


def run(name: str, folder: Path) -> Path:
    """Runs a suite on a node of its own, and returns the file of its results."""
    results, log = folder / f"{name}.xml", folder / f"{name}.log"
    results.unlink(missing_ok=True)
    with TemporaryDirectory(dir=folder) as scratch, Node(Path(scratch, "data"), PORT) as node, log.open("w") as output:
        root, settings, arguments = SUITES[name](node.create_database("test"), folder, Path(scratch))
        # With a configuration of its own, pytest looks for none in the folders above.
        (root / "pytest.ini").touch()
        # No other variable gets through, since some would point a test at another server.
        environment = {key: os.environ[key] for key in ("PATH", "ODBCSYSINI", "PYTHONPYCACHEPREFIX")} | settings
        command = [sys.executable, "-m", "pytest", "--tb=short", f"--timeout={TEST_SECONDS}", f"--junitxml={results}"]
        subprocess.run(
            command + arguments, cwd=root, env=environment, stdout=output, stderr=output, timeout=SUITE_SECONDS
        )
    if not results.exists():
        sys.exit(f"{name} did not finish. See {log}")
    return results


def report(name: str, results: Path) -> bool:
    """Prints the failures and the counts, and returns whether the suite has met the goal."""
    outcomes: dict[str, str] = {}
    for case in ElementTree.parse(results).iter("testcase"):
        test = f"{case.get('classname', '').removeprefix('tests.')}.{case.get('name')}"
        faults = case.findall("failure") + case.findall("error")
        if faults and outcomes.get(test) != "failed":
            outcomes[test] = "failed"
            print(f"  {test[:120]}: {' '.join(faults[0].get('message', '').split())[:300]}")
        outcomes.setdefault(test, "passed" if case.find("skipped") is None else "skipped")
    passed, failed, skipped = (Counter(outcomes.values())[outcome] for outcome in ("passed", "failed", "skipped"))
    share = passed / max(passed + failed, 1)
    print(f"{name}: {passed} passed, {failed} failed, {skipped} skipped: {share:.1%}", flush=True)
    return share >= GOAL


def main(folder: Path, names: list[str]) -> None:
    if unknown := set(names) - set(SUITES):
        sys.exit(f"There is no suite {', '.join(sorted(unknown))}. There are {', '.join(SUITES)}.")
    if "python-tds" in names and not os.environ.get("PYTDS_TESTS"):
        sys.exit("The source package of python-tds has no tests. Set PYTDS_TESTS, or name only the other suites.")
    folder.mkdir(exist_ok=True)
    met = [report(name, run(name, folder)) for name in names]
    print(f"The full output is in {folder}")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(SUITES))
