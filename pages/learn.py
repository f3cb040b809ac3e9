"""Learn: the leak in seven steps."""

import streamlit as st

from oodleak_core.views.report import html
from pages.lesson.narration import DEMO
from pages.lesson.steps import STEPS
from pages.parts import links
from pages.parts.controls import link_to
from pages.parts.frame import open_page, working

open_page("Learn")
numbers = {number: str(number) for number in range(1, len(STEPS) + 1)}
at = links.read("step", numbers, 1)
step = STEPS[at - 1]


def go(to: int) -> None:
    links.start_over(step=numbers[to])


with st.sidebar.container(gap="xxsmall", key="steps"):
    for number, each in enumerate(STEPS, 1):
        title = f"{number}&nbsp; {each.title}"
        st.button(f"**{title}**" if number == at else title, type="tertiary", on_click=go, args=(number,))

with st.container(horizontal=True, vertical_alignment="center"):
    st.header(f"{at}. {step.title}", anchor=False)
    st.button("Back", on_click=go, args=(at - 1,), disabled=at == 1)
    st.button("Next", on_click=go, args=(at + 1,), disabled=at == len(STEPS), type="primary")

with st.container(horizontal=True, gap="medium"):
    picture = st.container(key="beside_words", gap="xsmall")
    with st.container(width=310, key="words"):
        with st.container(key=f"step-{at}"), working():
            setting = step.show(picture)
        if setting:
            link_to("explore", "Open this in Explore", DEMO, setting)
if step.terms:
    st.html(html.terms(step.terms))
