"""The page that asks a person for a password."""

from html import escape
from string import Template

POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

_PAGE = Template("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Password needed</title>
<style>
  :root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif; }
  * { box-sizing: border-box; }
  body { margin: 0; min-height: 100vh; display: grid; place-items: center; }
  form { width: min(24rem, 100vw); padding: 1.5rem; overflow-wrap: anywhere; }
  h1 { margin: 0; font-size: 1.5rem; }
  p { margin: .25rem 0 1.5rem; }
  label { font-weight: 600; }
  input, button { width: 100%; margin: .25rem 0 .75rem; padding: .6rem .75rem; border-radius: .5rem; font: inherit; }
  input { border: 1px solid #8a8f98; }
  button { border: 0; background: #1f5fd6; color: #fff; font-weight: 600; cursor: pointer; }
  [role=alert] { min-height: 3rem; margin: 0; color: light-dark(#b3261e, #ffb4ab); }
</style>
<form method="post">
  <h1>Password needed</h1>
  <p>Enter the password to open <b>$realm</b>.</p>
  <label for="password">Password</label>
  <input id="password" name="password" type="password" autocomplete="current-password" required autofocus>
  <button>Open</button>
  <p role="alert">$complaint</p>
</form>
</html>
""")


def page(realm: str, complaint: str) -> bytes:
    return _PAGE.substitute(realm=escape(realm), complaint=escape(complaint)).encode()
