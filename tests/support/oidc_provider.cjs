// Runs oidc-provider, a certified OpenID provider. Usage: node oidc_provider.cjs PACKAGE_FOLDER PORT REDIRECT_URI
// It reads people's claims from people.json at each sign-in, and makes a new signing key at each start.

const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");

const [folder, port, redirectUri] = process.argv.slice(2);
const FORM = `<!doctype html><link rel="icon" href="data:,">
  <form method="post"><input name="subject"><button>Continue</button><button name="cancel">Cancel</button></form>`;

import(require.resolve("oidc-provider", { paths: [folder] })).then(({ default: Provider }) => {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  const provider = new Provider(`http://localhost:${port}`, {
    clients: [{ client_id: "toolsnode", client_secret: "only+for/tests", redirect_uris: [redirectUri] }],
    jwks: { keys: [{ ...key, kid: randomUUID() }] },
    cookies: { keys: [randomUUID()] },
    claims: { profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } }, // Its own sign-in page loads a font from the internet.
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync("people.json"))[sub] }) }),
  });

  async function resultOf(request, response) {
    const posted = new URLSearchParams(await text(request));
    if (posted.has("cancel")) return { error: "access_denied" };
    const grant = new provider.Grant({ accountId: posted.get("subject"), clientId: "toolsnode" });
    grant.addOIDCScope((await provider.interactionDetails(request, response)).params.scope);
    return { login: { accountId: posted.get("subject") }, consent: { grantId: await grant.save() } };
  }

  const serve = provider.callback();
  createServer(async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
    return provider.interactionFinished(request, response, await resultOf(request, response));
  }).listen(port, "127.0.0.1");
});
