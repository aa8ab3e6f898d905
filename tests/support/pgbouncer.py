"""PgBouncer in front of the embedded Postgres, set up as the manual says."""

import os
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

from capgate.embedded.child import Child
from capgate.embedded.home import free_port
from tests.support import needs


@contextmanager
def pgbouncer(database_url, folder, settings):
    """Gives the URL that reaches the same database through it. `settings` is the text of its [pgbouncer] section."""
    program, direct, port = needs.pgbouncer(), urlsplit(database_url), free_port()
    (folder / "users.txt").write_text(f'"{direct.username}" "{direct.password}"\n')
    (folder / "pgbouncer.ini").write_text(f"""
[databases]
* = host={direct.hostname} port={direct.port}
{settings}
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder / "users.txt"}
""")
    # It refuses to run as root, and changes user only once it has read both files.
    as_nobody = ["--user", "nobody"] if os.geteuid() == 0 else []
    command = [program, *as_nobody, folder / "pgbouncer.ini"]
    child = Child("PgBouncer", command, log=folder / "pgbouncer.log", environment={})

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        child.wait_until(listens)
        yield database_url.replace(f":{direct.port}/", f":{port}/")
    finally:
        child.kill()
