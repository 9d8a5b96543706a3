"""Prepares for object stores. The extension imports this when it first sees a bucket's URL."""

import os
import ssl

from recordmill import _core

# Our copy of Arrow looks for trusted certificates where the system that built it kept them. Python
# knows where this system keeps them.
_paths = ssl.get_default_verify_paths()
_core.set_default_certificates(os.fsencode(_paths.cafile or ""), os.fsencode(_paths.capath or ""))
