"""Screen: what `oodleak screen` dropped and why, and a person's audit of what it kept."""

import math
from pathlib import Path

import streamlit as st

from oodleak_core.support.paths import user_path
from oodleak_core.views.glossary import explained
from oodleak_core.views.report import html
from oodleak_tools.screening import effects, gallery
from oodleak_tools.screening.manifest import MARKS, read_manifest
from pages.parts import controls, links
from pages.parts.frame import draw, heading, kept, open_page, own_folder, working

SHOWN = 12
ORDERS = {"surest": "Surest", "closest": "Closest calls"}

open_page("Screen")
typed = controls.choose_manifest()
st.sidebar.caption("To make one:")
st.sidebar.code("oodleak screen IMAGES --out manifest.csv", language=None, wrap_lines=True)
st.subheader("Do the OOD images hold ID objects?", anchor=False, help=explained("ID", "OOD", "residual contamination"))

with working():
    file = user_path(typed) if typed else gallery.DEMO / "manifest.csv"
    key = (file, file.exists() and file.stat().st_mtime_ns)
    manifest = kept("manifest", key, lambda: read_manifest(file, None if typed else own_folder()))
    corpus = kept("corpus", key, lambda: gallery.open_images(manifest))
    marks = manifest.marks()
classes = manifest.about["id_classes"]
about = f"The threshold was {manifest.about['threshold']}."
if not typed:
    about = f"A demo: Fashion-MNIST pictures, with footwear as the ID classes. Its marks are not kept. {about}"
st.html(html.finding(f"{manifest.summary()} {manifest.residual()}", about))


def mark(row: int, word: str | None) -> None:
    with working():
        manifest.mark(row, word)


with st.container(horizontal=True, gap="medium"):
    with st.container(width=400):
        heading("Audit the kept images", f"A fixed random sample of {len(manifest.sample)}.", "residual contamination")
        if waiting := [row for row in manifest.sample if row not in marks]:
            with working():
                sample = kept("sample", key, lambda: gallery.cards(manifest, corpus, manifest.sample, 512))
            st.html(gallery.html.screened([sample[manifest.sample.index(waiting[0])]], large=True))
            st.caption("Is any ID object in it, even partly or in the background?")
        with st.container(horizontal=True, gap="xsmall"):
            for number, word in enumerate(MARKS if waiting else (), 1):
                label = word[0].upper() + word[1:]
                st.button(
                    label, key=f"{word}-{waiting[0]}", on_click=mark, args=(waiting[0], word), shortcut=str(number)
                )
            if marks:
                st.button("Undo", on_click=mark, args=(list(marks)[-1], None), type="tertiary")
        with st.expander(f"The {len(classes):,} ID classes"):
            st.dataframe({"class": classes}, height=250)
    with st.container(key="beside_audit"):
        heading("Purity against yield", "A stricter threshold keeps fewer, cleaner images.")
        draw(gallery.purity_frame(manifest), gallery.purity_chart)
        st.caption("NINCO's curves are measured against its authors' labels. Yours appears once the audit is done.")

st.divider()
dropped = manifest.rows[manifest.rows["decision"] == "drop"]
with st.container(horizontal=True, vertical_alignment="center"):
    heading("Dropped images", f"{len(dropped):,}, with the reason and the box where there is one.")
    order = links.one_of(st.segmented_control, "Order", "order", ORDERS, "surest", label_visibility="collapsed")
    sheets = max(1, math.ceil(len(dropped) / SHOWN))
    sheet = st.number_input("Page", 1, sheets, width=130, label_visibility="collapsed")
ranked = dropped.sort_values("score", ascending=order == "closest", kind="stable").index
rows = ranked[(sheet - 1) * SHOWN : sheet * SHOWN]
with working():
    cards = kept("dropped", (key, order, sheet), lambda: gallery.cards(manifest, corpus, rows, 320))
st.html(gallery.html.screened(cards))

st.divider()
heading("AUROC before and after cleaning", "ID objects in the OOD set make a good detector look bad.", "AUROC")
upload = st.file_uploader("Your detector's scores: a table with split (test or ood), path and score columns")
if upload:
    (scores := own_folder() / f"scores{Path(upload.name).suffix}").write_bytes(upload.getbuffer())
if upload or not typed:
    with working():
        st.html(html.table(effects.before_and_after(manifest, scores if upload else gallery.DEMO / "scores.csv")))
    st.caption("Higher scores mean more OOD.")
