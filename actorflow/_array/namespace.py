"""The functions and dtypes of `actorflow`, for the layers that must not import the whole package."""

# ruff: noqa: F403

from actorflow._array.creation import *
from actorflow._array.dtypes import *
from actorflow._array.elementwise import *
from actorflow._array.indexing import *
from actorflow._array.inspection import *
from actorflow._array.manipulation import *
from actorflow._array.products import *
from actorflow._array.reductions import *
from actorflow._array.searching import *
