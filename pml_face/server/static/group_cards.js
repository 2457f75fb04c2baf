// The cards of unnamed groups. A typed name labels the faces on the card, and the focus moves to the next card.
import { change, on, page, shownAt } from "./app.js";
import "./moment_dialog.js";

const cards = (root) => [...root.querySelectorAll("#groups .card")];

on({
  "name-card"(form, { person }) {
    const card = form.closest(".card");
    if (card.inert) return;
    const ids = [...card.querySelectorAll("[data-play]")].map((face) => face.dataset.play);
    const next = cards(document).slice(cards(document).indexOf(card) + 1).find((each) => !each.inert);
    if (matchMedia("(pointer: fine)").matches) next?.querySelector("input").focus({ preventScroll: true });
    card.inert = true;
    const release = () => card.setAttribute("data-done", "");
    change("label", { person, ids, shown: shownAt(card, person) }, { ifSaved: release, ifFailed: release });
  },
});

// Keep a card that has the focus or typed text through a refresh, so that its faces do not change.
page.carryOver = (fresh) => {
  for (const [place, card] of cards(document).entries()) {
    const field = card.querySelector("input");
    const freshCard = cards(fresh).find((each) => each.dataset.key === card.dataset.key);
    if (card.hasAttribute("data-done")) {
      if (freshCard && facesOf(freshCard) === facesOf(card)) freshCard.querySelector("input").value = field.value; // it failed
    } else if (field.value || field === document.activeElement) {
      if (freshCard && facesOf(freshCard) === facesOf(card)) card.dataset.change = freshCard.dataset.change;
      if (freshCard) freshCard.replaceWith(card);
      else fresh.querySelector("#groups")?.insertBefore(card, cards(fresh)[Math.max(0, place - 1)] ?? null);
    }
  }
};

const facesOf = (card) => [...card.querySelectorAll("[data-play]")].map((face) => face.dataset.play).join();
