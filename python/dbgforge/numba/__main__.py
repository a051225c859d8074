"""Prints the path of the script that gives gdb its printers."""

from pathlib import Path

print(Path(__file__).with_name("_printers.py"))
