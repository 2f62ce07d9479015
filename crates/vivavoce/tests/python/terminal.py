"""terminal.py ANSWER PROGRAM…: runs a program on a terminal, and answers each of its questions."""

import os
import pty
import sys

ANSWER, *PROGRAM = sys.argv[1:]


def read(terminal):
    shown = os.read(terminal, 1 << 16)
    if b"[y/N]" in shown:
        os.write(terminal, f"{ANSWER}\n".encode())
    return shown


sys.exit(os.waitstatus_to_exitcode(pty.spawn(PROGRAM, read)))
