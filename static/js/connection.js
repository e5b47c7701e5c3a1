// Signs htmx's requests, and says so when the page is no longer live or a request did not get through.
(() => {
  const DENIED = 4403;
  const GRACE_MS = 1200;
  let timer;

  function show(state) {
    clearTimeout(timer);
    timer = undefined;
    for (const notice of document.querySelectorAll("#connection [data-state]")) {
      notice.hidden = notice.dataset.state !== state;
    }
  }

  // A browser cannot tell a refused handshake from a server that is down, but a request can.
  async function diagnose() {
    const asked = timer;
    const reply = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
    const denied = reply?.type === "opaqueredirect" || [403, 404].includes(reply?.status);
    if (timer === asked) show(denied ? "denied" : "lost");
  }

  document.addEventListener("htmx:config:request", ({ detail }) => {
    detail.ctx.request.headers["X-CSRFToken"] = document.querySelector("meta[name=csrf-token]")?.content;
  });

  // A whole error or sign-in page must not be swapped over a form that someone has filled in.
  document.addEventListener("htmx:after:request", (event) => {
    const { response, text } = event.detail.ctx;
    const signIn = document.querySelector("#connection a");
    const signedOut = response.raw.redirected && new URL(response.raw.url).pathname === signIn?.pathname;
    const errorPage = response.status >= 500 || (response.status >= 400 && /^\s*<!doctype/i.test(text));
    if (signedOut || errorPage) {
      event.preventDefault();
      show(signedOut || response.status === 403 ? "denied" : "failed");
    } else if (document.querySelector("#connection [data-state=failed]:not([hidden])")) {
      show(null);
    }
  });
  document.addEventListener("htmx:error", () => show("failed"));

  document.addEventListener("htmx:ws:after:connection", () => show(null));
  document.addEventListener("htmx:ws:close", ({ detail }) => {
    if (detail.code === DENIED) show("denied");
    else if (detail.reason === "closed" && !document.hidden) timer ??= setTimeout(diagnose, GRACE_MS);
  });

  // htmx closes its sockets for good when the page is left, so a page restored by Back would be stale.
  addEventListener("pageshow", (event) => {
    if (event.persisted && document.querySelector("[hx-ws\\:connect]")) location.reload();
  });
})();
