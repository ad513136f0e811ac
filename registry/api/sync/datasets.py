from urllib.parse import unquote

import msgspec
from fastapi import Request

from registry.api.errors import HttpError
from registry.api.routes import Policy, Routes, TheCaller, TheCore
from registry.catalog.entities import DEFAULT
from registry.services.catalog import sync
from registry.services.catalog.datasets import Dataset
from registry.views.table import Model

routes = Routes("sync")


class Databases(Model):
    dbs: list[str]


class Datasets(Model):
    datasets: list[Dataset]


class _Wanted(msgspec.Struct):
    db: str = DEFAULT


_WANTED = {"type": "object", "properties": {"db": {"type": "string", "default": DEFAULT}}}


@routes("GET /api/databases", Policy.READ)
async def list_databases(core: TheCore, caller: TheCaller) -> Databases:
    """The namespaces of the catalog `default` by bare name, and others as `catalog.namespace`."""
    return Databases(dbs=await sync.databases(core, caller))


@routes(
    "POST /api/datasets",
    Policy.READ,
    openapi_extra={"requestBody": {"content": {"application/json": {"schema": _WANTED}}}},
)
async def list_datasets(core: TheCore, caller: TheCaller, request: Request) -> Datasets:
    """Every table and view of one database, each with a null `schema`."""
    try:  # whatever the content type, which scripts often leave out
        wanted = msgspec.json.decode(await request.body() or b"{}", type=_Wanted)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HttpError(400, f"The body is wrong: {error}.", 'Send {"db": NAME}.') from None
    return Datasets(datasets=await sync.datasets(core, caller, wanted.db))


@routes("POST /api/datasets/{dataset:path}", Policy.READ)
async def get_dataset(core: TheCore, caller: TheCaller, dataset: str) -> Dataset:
    """One table with its `schema`. `dataset` is `DB.NAME`, as the list's `id` has it."""
    return await sync.dataset(core, caller, unquote(dataset))
