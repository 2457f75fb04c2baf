// The cards of unnamed groups. A typed name labels the card's ticked faces, and the focus moves to the next card.
import { facesIn } from "./api.js";
import "./app.js";
import { change, page, shownAt } from "./changes.js";
import { on } from "./events.js";
import { showNotice } from "./notice.js";

const cards = (root = document) => [...root.querySelectorAll("#groups .card")];
const fieldOf = (card) => card.querySelector("[name=person]");

on({
  "name-card"(form, { person }) {
    const card = form.closest(".card");
    const { ids, besides } = facesIn(card);
    if (card.inert) return;
    if (!ids.length) return showNotice("Tick at least one face", { isProblem: true });
    const next = cards().slice(cards().indexOf(card) + 1).find((each) => !each.inert);
    if (next && matchMedia("(pointer: fine)").matches) fieldOf(next).focus({ preventScroll: true });
    card.inert = true;
    const ifFailed = () => Object.assign(card.dataset, { failed: "" });
    change("label", { person, ids, besides, shown: shownAt(card, person) }, { ifSaved: () => card.remove(), ifFailed });
  },
});

// A card that the user is working on keeps its faces, so that a name never goes to others.
page.prepare = (fresh) => {
  const facesOf = (card) => card && [...card.querySelectorAll("[data-play]")].map((face) => face.dataset.play).join();
  for (const card of cards()) {
    const twin = cards(fresh).find((each) => each.dataset.key === card.dataset.key);
    const isInUse = fieldOf(card)?.value || card.contains(document.activeElement) || facesIn(card).besides.length;
    const isWaiting = card.inert && !("failed" in card.dataset);
    card.toggleAttribute("data-kept", isWaiting || (Boolean(isInUse) && !card.inert && facesOf(twin) !== facesOf(card)));
  }
};
