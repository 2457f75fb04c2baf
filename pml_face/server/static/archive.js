// The Archive page, which downloads and restores backups, and names ignored faces.
import { api, save } from "./api.js";
import { enqueue, leaveFor, on } from "./app.js";
import "./group_cards.js";

on({
  backup: () => enqueue(() => save("backup")),
  restore: (form) => enqueue(() => api("restore", new FormData(form)).then(() => leaveFor("/", "The backup is restored"))),
});
