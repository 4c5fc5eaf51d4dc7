"""Ships each order once, whatever crashes. Usage: worker.py CONNECTION_STRING SQLITE_FILE"""

import logging
import sqlite3
import sys
import time
import uuid
from contextlib import closing

import mssql_python

RECEIVE = """WAITFOR (
    RECEIVE TOP (1) conversation_handle, message_sequence_number, message_type_name, message_body FROM Orders
), TIMEOUT 20000"""
END_DIALOG = "http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog"
ERROR = "http://schemas.microsoft.com/SQL/ServiceBroker/Error"
TABLES = """
    CREATE TABLE IF NOT EXISTS shipments (tracking TEXT PRIMARY KEY, item TEXT);
    CREATE TABLE IF NOT EXISTS inbox (dialog TEXT, number INTEGER, receipt TEXT, PRIMARY KEY (dialog, number));"""


def ship_once(store: sqlite3.Connection, dialog: str, number: int, item: str) -> str:
    """Commits the shipment together with its entry in the inbox. A message that comes again gets its old receipt."""
    with store:
        seen = store.execute("SELECT receipt FROM inbox WHERE dialog = ? AND number = ?", (dialog, number)).fetchone()
        if seen:
            return str(seen[0])
        tracking = str(uuid.uuid4())
        store.execute("INSERT INTO shipments VALUES (?, ?)", (tracking, item))
        store.execute("INSERT INTO inbox VALUES (?, ?, ?)", (dialog, number, tracking))
        return tracking


def take_one(connection: mssql_python.Connection, store: sqlite3.Connection) -> None:
    """The driver is always in a transaction, so the message leaves the queue only at the commit."""
    with closing(connection.cursor()) as cursor:
        for dialog, number, kind, body in cursor.execute(RECEIVE).fetchall():
            if kind == "Order":
                receipt = ship_once(store, str(dialog), number, (body or b"").decode(errors="replace"))
                cursor.execute("EXEC Reply ?, ?", dialog, receipt.encode())
            elif kind in (END_DIALOG, ERROR):
                if kind == ERROR:
                    logging.warning("Dialog %s failed: %s", dialog, body.decode("utf-16"))
                cursor.execute("END CONVERSATION ?", dialog)
    connection.commit()


def main(settings: str, path: str) -> None:
    store = sqlite3.connect(path)
    store.executescript(TABLES)
    pause = 0.25
    while True:
        try:
            # Closing the connection rolls back, which returns the message to the queue.
            with closing(mssql_python.connect(settings)) as connection:
                while True:
                    take_one(connection, store)
                    pause = 0.25
        except mssql_python.Error as error:
            logging.warning("Connecting again in %s s: %s", pause, error)
            time.sleep(pause)
            pause = min(2 * pause, 30)


if __name__ == "__main__":
    main(*sys.argv[1:])
