// The editor's requests to the server.
const { url, unreachable, signedOut } = document.getElementById("editor").dataset;

// The server did not look at the request, so the same one may succeed later.
export class NotDelivered extends Error {}

// The answer, with its `status`. It throws what the user should be told.
export async function post(route, body) {
  const headers = { "X-CSRFToken": csrfToken() }; // From connection.js.
  const reply = await fetch(`${url}${route}/`, { method: "POST", headers, body, redirect: "manual" }).catch(() => null);
  if (reply?.type === "opaqueredirect" || reply?.status === 403) throw new NotDelivered(signedOut);
  const answer = await reply?.json().catch(() => null);
  if (!answer || reply.status >= 500) throw new NotDelivered(answer?.detail ?? unreachable);
  if (answer.detail) throw new Error(answer.detail);
  return { ...answer, status: reply.status };
}
