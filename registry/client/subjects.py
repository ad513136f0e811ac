"""Schemas as contracts: creating, describing, comparing and converting. A name is NAME or NAME@VERSION."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from registry.client.bindings import split_version
from registry.client.calls import Calls
from registry.client.http import ApiError
from registry.errors import Refusal

if TYPE_CHECKING:
    from registry.client.contracts import Contract

    ContractSource = str | PathLike[str] | Contract

Json = dict[str, Any]


class SubjectCalls(Calls):
    def create_schemas(self, *sources: "ContractSource", name: str | None = None) -> list[Json]:
        """Creates every contract of these files, or none. Raises IncompatibleSchema and other Refusals."""
        return self._send_contracts("/v1/contracts", _contracts(sources, name))

    def check_schemas(self, *sources: "ContractSource", name: str | None = None) -> list[Json]:
        """Returns or raises what `create_schemas` would, and writes nothing."""
        return self._send_contracts("/v1/contracts/check", _contracts(sources, name))

    def _send_contracts(self, path: str, contracts: Sequence["Contract"]) -> list[Json]:
        bodies = [
            {**_spec(each), "name": each.name, "label": each.version, "compatibility": each.compatibility}
            for each in contracts
        ]
        with _located(contracts):
            results = self._http.call("POST", path, {"contracts": bodies})["results"]
        return [
            result | {"file": str(each.path), "losses": [*map(dict, each.losses), *result["losses"]]}
            for each, result in zip(contracts, results, strict=True)
        ]


def _contracts(sources: Sequence["ContractSource"], name: str | None) -> list["Contract"]:
    from registry.client.contracts import Contract, load_contracts

    found = [
        one for each in sources for one in ([each] if isinstance(each, Contract) else load_contracts(each))
    ]
    if name is None:
        return found
    if len(found) > 1:
        raise Refusal(f"One name was given for {len(found)} contracts.", "Name them one at a time.")
    subject, label = split_version(name)
    if label and "." not in label:
        raise Refusal(f'A new version cannot be named "@{label}".', "Give a label such as @1.0, or none.")
    return [replace(each, name=subject, version=label or each.version) for each in found]


def _spec(contract: "Contract") -> Json:
    references = [each._asdict() for each in contract.references]
    return {"provider": contract.provider, "spec": contract.spec, "references": references}


@contextmanager
def _located(contracts: Sequence["Contract"]) -> Iterator[None]:
    """Has the server's refusal of a contract name its file, and the file's lines."""
    try:
        yield
    except ApiError as error:
        if "contract" not in error.body:
            raise
        contract = contracts[error.body["contract"]]
        message = contract.located(error.message)
        if error.code not in ("invalid_schema", "too_large"):  # only these speak of the spec's lines
            message = f"{contract.path}: {error.message}"
        hint = contract.located(error.hint).removeprefix(f"{contract.path}: ")
        body = {**error.body, "message": message, "hint": hint, "file": str(contract.path)}
        raise type(error)(error.status, body) from None
