"""Groups one topic's findings into few alerts whose counts add up. Pure: the caller supplies the time.

A cause's window opens with its first record and closes when it has been quiet. Alerts wait in the state's
outbox, so once that is stored, a crash can repeat an alert but can neither lose nor alter it.
"""

from dataclasses import dataclass

from pydantic import Field

from registry.alerts import events
from registry.alerts.events import MAX_NAME_CHARS, Alert, BindingStalled, PayloadInvalid, Phase, clip
from registry.alerts.findings import Cause, Finding, Stall
from registry.views.table import Model

MINUTE_MS = 60_000
SUMMARY_AFTER_MS = (10_000, MINUTE_MS, 5 * MINUTE_MS, 30 * MINUTE_MS, 60 * MINUTE_MS)  # the last repeats
QUIET_MS = 5 * MINUTE_MS
STALL_QUIET_MS = 15 * MINUTE_MS
MAX_CAUSES = 20
MAX_SUBJECTS = 10
OTHER = "*"  # the part, path and kind of all that comes past MAX_CAUSES


class Window(Model):
    episode: str
    cause: Cause  # with the newest sample, and the count that no alert has told yet
    total: int
    alerts_made: int = 0
    first_seen_ms: int
    last_seen_ms: int
    summary_at_ms: int
    closes_at_ms: int


class TopicState(Model):
    """One table row. When all is quiet only the position is left, so that a replay still counts nothing."""

    topic: str
    incarnation: str = ""  # of the findings topic
    applied_offset: int = -1
    subjects: tuple[str, ...] = ()
    dlq_topic: str | None = None
    revision: int = 0
    windows: tuple[Window, ...] = ()
    stalls: dict[str, int] = Field(default_factory=dict)  # when each kind is forgotten
    outbox: tuple[Alert, ...] = ()

    @property
    def idle(self) -> bool:
        return not (self.windows or self.stalls or self.outbox)


@dataclass(frozen=True)
class Grouper:
    source: str
    incarnation: str
    shows_payloads: bool = True  # for `events.payload_text`

    def add(self, state: TopicState, finding: Finding, offset: int, now_ms: int) -> TopicState:
        if state.incarnation == self.incarnation and offset <= state.applied_offset:
            return state
        state = self.tick(state, now_ms).model_copy(
            update={
                "incarnation": self.incarnation,
                "applied_offset": offset,
                "subjects": tuple(clip(name, MAX_NAME_CHARS) for name in finding.subjects[:MAX_SUBJECTS]),
                "dlq_topic": finding.dlq_topic and clip(finding.dlq_topic, MAX_NAME_CHARS),
                "revision": finding.revision,
            }
        )
        if finding.stall:
            state = self._add_stall(state, finding.stall, finding.time_ms, now_ms)
        return self.tick(self._add_causes(state, finding, now_ms), now_ms)

    def tick(self, state: TopicState, now_ms: int) -> TopicState:
        """Makes the alerts that are due, and forgets what has gone quiet."""
        windows, outbox = [], list(state.outbox)
        for window in state.windows:
            closing = now_ms >= window.closes_at_ms
            if window.cause.count and (closing or now_ms >= window.summary_at_ms):
                phase: Phase = "last" if closing else "ongoing" if window.alerts_made else "first"
                outbox.append(self._invalid(state, window, phase, now_ms))
                window = _told(window, now_ms)
            if not closing:
                windows.append(window)
        stalls = {kind: until_ms for kind, until_ms in state.stalls.items() if until_ms > now_ms}
        return state.model_copy(update={"windows": tuple(windows), "stalls": stalls, "outbox": tuple(outbox)})

    def _add_causes(self, state: TopicState, finding: Finding, now_ms: int) -> TopicState:
        windows = {_key(window.cause): window for window in state.windows}
        for cause in (_clipped(cause) for cause in finding.causes if cause.count > 0):
            if _key(cause) not in windows and len(windows) >= MAX_CAUSES:
                reason = clip(f"{cause.path}: {cause.reason}")
                cause = cause.model_copy(
                    update={"part": OTHER, "path": OTHER, "kind": OTHER, "reason": reason}
                )
            window = windows.get(_key(cause)) or Window(
                episode=events.stable_id(self.incarnation, state.applied_offset, *_key(cause)),
                cause=cause.model_copy(update={"count": 0}),
                total=0,
                first_seen_ms=finding.time_ms,
                last_seen_ms=finding.time_ms,
                summary_at_ms=now_ms,
                closes_at_ms=now_ms,
            )
            windows[_key(cause)] = window.model_copy(
                update={
                    "cause": cause.model_copy(update={"count": window.cause.count + cause.count}),
                    "total": window.total + cause.count,
                    "last_seen_ms": max(window.last_seen_ms, finding.time_ms),
                    "closes_at_ms": now_ms + QUIET_MS,
                }
            )
        return state.model_copy(update={"windows": tuple(windows.values())})

    def _add_stall(self, state: TopicState, stall: Stall, time_ms: int, now_ms: int) -> TopicState:
        kind, outbox = clip(stall.kind, MAX_NAME_CHARS), state.outbox
        if kind not in state.stalls:
            if len(state.stalls) >= MAX_CAUSES:
                return state
            data = BindingStalled(
                summary=events.one_line(f'Checking of topic "{state.topic}" was interrupted: {stall.reason}'),
                severity="critical",
                topic=state.topic,
                subjects=state.subjects,
                kind=kind,
                reason=clip(stall.reason),
                revision=state.revision,
            )
            alert_id = events.stable_id(self.incarnation, state.applied_offset)
            alert = events.new_alert(
                self.source, alert_id, events.BINDING_STALLED, state.topic, time_ms, data
            )
            outbox = (*outbox, alert)
        stalls = state.stalls | {kind: now_ms + STALL_QUIET_MS}
        return state.model_copy(update={"stalls": stalls, "outbox": outbox})

    def _invalid(self, state: TopicState, window: Window, phase: Phase, now_ms: int) -> Alert:
        cause = window.cause
        data = PayloadInvalid(
            summary=_summary(state.topic, window, phase),
            severity="error" if state.dlq_topic else "warning",
            topic=state.topic,
            subjects=state.subjects,
            part=cause.part,
            path=cause.path,
            kind=cause.kind,
            reason=cause.reason,
            episode=window.episode,
            phase=phase,
            count=cause.count,
            total=window.total,
            first_seen=events.moment(window.first_seen_ms),
            last_seen=events.moment(window.last_seen_ms),
            sample=cause.sample,
            revision=state.revision,
            dlq_topic=state.dlq_topic,
        )
        alert_id = events.stable_id(window.episode, window.total)
        return events.new_alert(self.source, alert_id, events.PAYLOAD_INVALID, state.topic, now_ms, data)


def _key(cause: Cause) -> tuple[str, str, str]:
    return cause.part, cause.path, cause.kind


def _clipped(cause: Cause) -> Cause:
    part, path, kind = (clip(name, MAX_NAME_CHARS) for name in _key(cause))
    return cause.model_copy(update={"part": part, "path": path, "kind": kind, "reason": clip(cause.reason)})


def _told(window: Window, now_ms: int) -> Window:
    pause_ms = SUMMARY_AFTER_MS[min(window.alerts_made, len(SUMMARY_AFTER_MS) - 1)]
    return window.model_copy(
        update={
            "cause": window.cause.model_copy(update={"count": 0}),
            "alerts_made": window.alerts_made + 1,
            "summary_at_ms": now_ms + pause_ms,
        }
    )


def _summary(topic: str, window: Window, phase: Phase) -> str:
    cause = window.cause
    records = "bad record" if cause.count == 1 else "bad records"
    counted = {
        "first": f'{cause.count:,} {records} in topic "{topic}"',
        "ongoing": f'{cause.count:,} more {records} in topic "{topic}" ({window.total:,} so far)',
        "last": f'{cause.count:,} more {records} in topic "{topic}" ({window.total:,} in all, now stopped)',
    }[phase]
    if cause.kind == OTHER:
        return events.one_line(f"{counted} for other causes, such as {cause.reason}")
    field = "" if cause.path == "$" else f" field {cause.path}"
    return events.one_line(f"{counted}, {cause.part}{field}: {cause.reason}")
