"""The scripts of docs/scaling-out.md."""

import re
from pathlib import Path

GUIDE = (Path(__file__).parents[1] / "docs" / "scaling-out.md").read_text()
SCRIPTS = dict(re.findall(r'^```python title="(.+?)"\n(.*?)^```', GUIDE, re.MULTILINE | re.DOTALL))


def save(write, name):
    write("orders.py", SCRIPTS["orders.py"])
    return write(name, SCRIPTS[name])
