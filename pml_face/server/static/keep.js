// Backups, and the faces that are ignored.
import { api, save } from "./api.js";
import { change, leaveFor, on } from "./app.js";

on({
  backup: () => save("backup"),
  async restore(form) {
    await api("restore", new FormData(form));
    leaveFor("/", ["The backup is restored"]);
  },
  name: (form, { person }) => change("label", { person, ids: [form.dataset.id] }),
});
