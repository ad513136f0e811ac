"""The contracts that a binding holds a record's value and key to."""

from collections.abc import Sequence

from registry.bindings.entities import Admitted, Binding
from registry.checking.contracts import Contract
from registry.checking.cutoffs import Place, StillEnabled
from registry.checking.plain import PlainContract
from registry.formats.providers.base import Payload
from registry.log.replica import Replica
from registry.payloads.framing import Part

AnyContract = Contract | PlainContract
Contracts = tuple[AnyContract, AnyContract | None]  # of the value, and of the key


def contracts_of(replica: Replica, binding: Binding, still_enabled: frozenset[Place]) -> Contracts:
    seen = StillEnabled(replica, still_enabled) if still_enabled else replica
    value = _contract(seen, binding.value, "value", binding.payload)
    return value, _contract(seen, [binding.key], "key", binding.key_payload) if binding.key else None


def _contract(
    replica: Replica | StillEnabled, admitted: Sequence[Admitted], part: Part, payload: Payload | None
) -> AnyContract:
    return PlainContract(replica, admitted, part, payload) if payload else Contract(replica, admitted, part)
