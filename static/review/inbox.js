import { pressKey } from "./keys.js";

document.addEventListener("keydown", (event) => pressKey(event, document));
