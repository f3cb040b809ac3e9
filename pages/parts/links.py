"""Controls whose values live in the URL, so that a link, a reload and Back all reopen the view.

The URL is read on arriving at a page. From then on the controls lead and the URL follows. A control at its default
is left out. Streamlit's own binding is not used, since it rewrites the last page's URL as the next one opens.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from oodleak_core.support.wording import listing
from pages.parts.markdown import plain

T = TypeVar("T")
Number = TypeVar("Number", int, float)
Query = dict[str, list[str]]

# Streamlit adds to the history at every change of the query. Back should leave a page, or a step of the lesson.
ONE_ENTRY_A_VISIT = """<script>
history.pushState = (state, title, url) => {
  const visit = (link) => link.pathname + new URLSearchParams(link.search).get("step")
  const method = visit(new URL(url, location.href)) === visit(location) ? "replaceState" : "pushState"
  History.prototype[method].call(history, state, title, url)
}
</script>"""


@dataclass
class View:
    """One visit to a page, in one tab."""

    page: str
    query: Query
    # A widget shows a value that the visitor did not give it only when it is drawn under a new key.
    widget_keys: dict[str, str] = field(default_factory=lambda: defaultdict(lambda: uuid.uuid4().hex))
    scope: str | None = None
    set_aside: dict[str, Query] = field(default_factory=dict)  # by scope


def arrive(page: str) -> Query:
    """Begin a run of `page`. The query that is returned follows the controls."""
    view, context = st.session_state.get("view"), get_script_run_ctx()
    if view is None or view.page != page or (context and context.is_history_navigation):
        st.session_state["view"] = View(page, _in_url())
    st.session_state["notices"] = st.container(key="notices")
    st.container(key="unseen").html(ONE_ENTRY_A_VISIT, unsafe_allow_javascript=True)
    _publish()
    return _view().query


def get(key: str, default: str = "") -> str:
    return _view().query.get(key, [default])[-1]


def put(**values: str) -> None:
    """Set controls before they are drawn, or keep a value that has no control. An empty one is removed."""
    view = _view()
    for key, value in values.items():
        view.widget_keys.pop(key, None)
        view.query.pop(key, None)
        if value:
            view.query[key] = [value]
    _publish()


def start_over(**values: str) -> None:
    """Put the page's other controls back to their defaults."""
    put(**dict.fromkeys(_view().query, "") | values)


def widget_key(key: str) -> str:
    """It changes whenever `key` is put."""
    return _view().widget_keys[key]


def within(scope: str, *keys: str) -> None:
    """These controls' values make sense in one scope only, such as a bundle. Each scope keeps its own."""
    view = _view()
    if view.scope is not None and view.scope != scope:
        view.set_aside[view.scope] = {key: view.query.pop(key) for key in keys if key in view.query}
        view.query.update(view.set_aside.pop(scope, {}))
        for key in keys:
            view.widget_keys.pop(key, None)
    view.scope = scope


def one_of(widget: Callable[..., Any], label: str, key: str, names: Mapping[T, str], default: T, **more: Any) -> T:
    """A selectbox, radio or segmented control. `names` is what it shows for each value."""

    def draw(value: T) -> T:
        is_segmented = widget.__name__ == "segmented_control"
        start = {"default": value, "required": True} if is_segmented else {"index": list(names).index(value)}
        return widget(label, list(names), format_func=names.__getitem__, key=widget_key(key), **start, **more)

    return _control(key, default, draw, lambda words: _find(words[-1], names), lambda value: [names[value]])


def some_of(label: str, key: str, options: Sequence[str], default: list[str], **more: Any) -> list[str]:
    names = {option: option for option in options}
    return _control(
        key,
        default,
        lambda value: st.multiselect(label, options, value, key=widget_key(key), **more),
        lambda words: list(dict.fromkeys(_find(word, names) for word in words if word)),
        lambda value: value or [""],
    )


def slider(label: str, key: str, low: Number, high: Number, default: Number, step: Number, **more: Any) -> Number:
    def read(words: list[str]) -> Number:
        try:
            value = type(step)(words[-1])
        except ValueError:
            value = None
        if value is None or not low <= value <= high:
            raise LookupError(words[-1], f"It takes a number from {low:g} to {high:g}.")
        return value

    def draw(value: Number) -> Number:
        return st.slider(label, low, high, value, step, key=widget_key(key), **more)

    return _control(key, default, draw, read, lambda value: [f"{value:g}"])


def toggle(label: str, key: str, default: bool) -> bool:
    names = {True: "true", False: "false"}
    return _control(
        key,
        default,
        lambda value: st.toggle(label, value, key=widget_key(key)),
        lambda words: _find(words[-1], names),
        lambda value: [names[value]],
    )


def free_text(key: str, default: str, draw: Callable[[str], str], meant: Callable[[str], str] = str) -> str:
    """A control that takes any text, which `meant` may complete. `draw` shows a value under `widget_key(key)`."""
    typed = _control(key, default, draw, lambda words: meant(words[-1]) if words[-1] else default, lambda text: [text])
    if meant(typed) != typed:
        put(**{key: meant(typed)})
        st.rerun()
    return typed


def read(key: str, names: Mapping[T, str], default: T) -> T:
    """A value that `put` keeps."""
    return _control(key, default, lambda value: value, lambda words: _find(words[-1], names), lambda _: [])


def _control(
    key: str, default: T, draw: Callable[[T], T], parse: Callable[[list[str]], T], spell: Callable[[T], list[str]]
) -> T:
    query, value, mistake = _view().query, default, None
    try:
        if key in query:
            value = parse(query[key])
    except LookupError as error:
        word, advice = error.args
        mistake = f"The link says {key}={word}, which is unknown here, so this page shows the default. {advice}"
    chosen = draw(value)
    if chosen == value:
        if mistake:
            st.session_state["notices"].warning(plain(mistake), icon=":material/link_off:")
    elif chosen == default:
        query.pop(key, None)
    else:
        query[key] = spell(chosen)
    _publish()
    return chosen


def _find(word: str, names: Mapping[T, str]) -> T:
    """The value that a link means: by the name that is shown, or else by its own, in any letter case."""
    exact = [value for value, name in names.items() if name == word]
    loose = [value for value, name in names.items() if word.casefold() in (name.casefold(), str(value).casefold())]
    if not (found := exact or loose):
        raise LookupError(word, f"The choices are: {listing(names.values())}.")
    return found[0]


def _view() -> View:
    return st.session_state["view"]


def _in_url() -> Query:
    return {key: st.query_params.get_all(key) for key in st.query_params}


def _publish() -> None:
    if _view().query != _in_url():
        st.query_params.from_dict(_view().query)
