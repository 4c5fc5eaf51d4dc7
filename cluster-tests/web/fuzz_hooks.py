"""Steers schemathesis towards objects that exist, and keeps it from waiting or from locking itself out."""

import os
import zlib

import requests
import schemathesis

REAL_NAMES = {
    "database": "Shop",
    "queue": "Jobs",
    "schema": "dbo",
    "from_service": "Till",
    "to_service": "Worker",
    "contract": "DEFAULT",
    "message_type": "DEFAULT",
}
LONGEST_WAIT_SECONDS = 300


def in_shop(path, **body):
    url, headers = f"{os.environ['FUZZ_URL']}/v1/databases/Shop/{path}", {"Authorization": os.environ["FUZZ_BEARER"]}
    answer = requests.post(url, json=body, headers=headers, timeout=60)
    answer.raise_for_status()
    return answer.json()


def new_dialog():
    return in_shop("dialogs", from_service="Till", to_service="Worker")["conversation_handle"]


def new_transaction():
    in_shop(f"dialogs/{new_dialog()}/messages", text="Something to receive")
    return in_shop("queues/Jobs/receive", wait_seconds=30, lease_seconds=2)["transaction"]


def real_value(path, key, generated):
    if key == "handle":
        return new_dialog()
    if key == "transaction" or (key == "id" and path.startswith("/v1/transactions/")):
        return new_transaction()
    return REAL_NAMES.get(key, generated)


@schemathesis.hook
def before_call(context, case, kwargs):
    parts = [part for part in (case.path_parameters, case.query, case.body) if isinstance(part, dict)]
    # Three cases in four get real objects. A checksum chooses them, so that a failure can be repeated.
    gets_real_objects = zlib.crc32(ascii(parts).encode()) % 4 != 0
    for part in parts:
        for key, value in part.items():
            if value == os.environ["FUZZ_TOKEN_ID"]:
                part[key] = "another"
            elif gets_real_objects and isinstance(value, str):
                part[key] = real_value(case.path, key, value)
            elif key == "wait_seconds" and isinstance(value, int) and 0 < value <= LONGEST_WAIT_SECONDS:
                part[key] = 0
    if (case.method.upper(), case.path) == ("POST", "/v1/tokens"):
        kwargs["auth"] = requests.auth.HTTPBasicAuth(b"sa", os.environ["FUZZ_PASSWORD"].encode())
