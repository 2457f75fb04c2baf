// The Archive page, which restores backups, and names ignored faces.
import { api } from "./api.js";
import { enqueue, leaveFor } from "./changes.js";
import { on } from "./events.js";
import "./group_cards.js";
import { ask } from "./notice.js";

const input = document.querySelector("#backup");
const EFFECT = "The archive becomes exactly that backup. Names given since are lost, and people forgotten since come back. This cannot be undone.";

on({ "choose-backup": () => input.click() });
input.onchange = async () => {
  const [[file], form] = [input.files, new FormData()];
  form.append("backup", file);
  input.value = "";
  if (await ask(`Restore ${file.name}?`, EFFECT, "Restore", true)) enqueue(() => api("restore", form).then(() => leaveFor("/", "The backup is restored")));
};
