"""Learn: the leak in seven steps."""

import streamlit as st

from oodleak_core.views.report import html
from pages.lesson.narration import DEMO
from pages.lesson.steps import STEPS
from pages.parts.controls import link_to
from pages.parts.frame import open_page, working

open_page("Learn")
numbers = [str(number) for number in range(1, len(STEPS) + 1)]
at = numbers.index(st.query_params["step"]) if st.query_params.get("step") in numbers else 0


def go(to: int) -> None:
    st.query_params.from_dict({"step": numbers[to]})


with st.sidebar.container(gap="xxsmall", key="steps"):
    for place, step in enumerate(STEPS):
        title = f"{numbers[place]}&nbsp; {step.title}"
        st.button(f"**{title}**" if place == at else title, type="tertiary", on_click=go, args=(place,))

with st.container(horizontal=True, vertical_alignment="center"):
    st.header(f"{numbers[at]}. {STEPS[at].title}", anchor=False)
    st.button("Back", on_click=go, args=(at - 1,), disabled=at == 0)
    st.button("Next", on_click=go, args=(at + 1,), disabled=at == len(STEPS) - 1, type="primary")

with st.container(horizontal=True, gap="medium"):
    picture = st.container(key="beside_words", gap="xsmall")
    with st.container(width=310, key="words"):
        with st.container(key=f"step-{at}"), working():
            setting = STEPS[at].show(picture)
        if setting:
            link_to("explore", "Open this in Explore", DEMO, setting)
if STEPS[at].terms:
    st.html(html.terms(STEPS[at].terms))
