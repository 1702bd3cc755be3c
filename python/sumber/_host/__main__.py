"""The fork server or, given the descriptor of a socket, one worker."""

import sys

from sumber._host import server

if len(sys.argv) > 1:
    server.work(int(sys.argv.pop()))
else:
    server.Server().run()
