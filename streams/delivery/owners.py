"""What a webhook's owner may read at the moment of delivery."""

from registry.access.grants import rights_of
from registry.access.principals import OIDC
from registry.access.tokens import groups_of
from registry.alerts.subscriptions import Subscription
from registry.rights import Rights
from registry.views.state import State


def owner_rights(state: State, subscription: Subscription, now_ms: int) -> Rights:
    """A group counts while a live token still has it. An issuer cannot be asked, so its groups stay."""
    owner, groups = subscription.owner, frozenset(subscription.owner_groups)
    if groups and not owner.startswith(OIDC):
        groups &= groups_of(state, owner, now_ms)
    return rights_of(state, owner, groups)
