// Signs htmx's requests, and says so when the page is no longer live or a request did not get through.

/** The cookie's token, because a sign-in in another tab outdates the one that this page was drawn with. */
function csrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1] ?? document.querySelector("meta[name=csrf-token]")?.content;
}

(() => {
  const DENIED = 4403;
  const GRACE_MS = 1200;
  const notices = document.querySelector("#connection");
  const signIn = notices?.querySelector("a");
  let timer;
  let shown = null;

  function show(state) {
    clearTimeout(timer);
    timer = undefined;
    shown = state;
    if (!notices) return;
    for (const notice of notices.querySelectorAll("[data-state]")) notice.hidden = notice.dataset.state !== state;
    place();
  }

  // Behind a modal dialog, a notice would be dimmed and its link dead.
  function place() {
    const parent = (shown && document.querySelector("dialog:modal")) || document.body;
    if (notices && notices.parentElement !== parent) parent.append(notices);
    // The address changes without a page load, as from one task to the next.
    if (signIn) signIn.search = new URLSearchParams({ next: location.pathname + location.search });
  }
  document.addEventListener("close", place, true);
  document.addEventListener("htmx:finally:request", place);

  // A browser cannot tell a refused handshake from a server that is down, but a request can.
  async function diagnose(otherwise) {
    const asked = timer;
    const reply = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (timer !== asked) return;
    if (reply?.type === "opaqueredirect") show("signed-out");
    else show([403, 404].includes(reply?.status) ? "denied" : otherwise);
  }

  document.addEventListener("htmx:config:request", ({ detail }) => {
    detail.ctx.request.headers["X-CSRFToken"] = csrfToken();
  });
  // Django prefers a form's own field to the header.
  document.addEventListener("submit", ({ target }) => {
    const field = target.elements.csrfmiddlewaretoken;
    if (field) field.value = csrfToken() ?? field.value;
  }, true);

  // A whole error or sign-in page must not be swapped over a form that someone has filled in.
  document.addEventListener("htmx:after:request", (event) => {
    const { response, text } = event.detail.ctx;
    const signedOut = response.raw.redirected && new URL(response.raw.url).pathname === signIn?.pathname;
    const errorPage = response.status >= 500 || (response.status >= 400 && /^\s*<!doctype/i.test(text));
    if (signedOut || errorPage) event.preventDefault();
    if (signedOut) show("signed-out");
    else if (errorPage && [403, 404].includes(response.status)) diagnose("denied");
    else if (errorPage) show("failed");
    else if (shown && shown !== "lost") show(null);
  });
  document.addEventListener("htmx:error", () => show("failed"));

  document.addEventListener("htmx:ws:after:connection", () => show(null));
  document.addEventListener("htmx:ws:close", ({ detail }) => {
    if (detail.code === DENIED) diagnose("denied");
    else if (detail.reason === "closed" && !document.hidden) timer ??= setTimeout(diagnose, GRACE_MS, "lost");
  });

  // htmx closes its sockets for good when the page is left, so a page restored by Back would be stale.
  addEventListener("pageshow", (event) => {
    if (event.persisted && document.querySelector("[hx-ws\\:connect]")) location.reload();
  });
})();
