"""oidc-provider-mock on loopback, made to insist on PKCE and able to misbehave."""

import re
import threading
from base64 import urlsafe_b64encode
from hashlib import sha256

import flask
import jwt
import oidc_provider_mock
import requests
from werkzeug.serving import make_server

from tests.support.processes import free_port


class OidcProvider:
    """`spoil_token`, `spoil_discovery` and `spoil_userinfo` override fields of those answers; None removes one."""

    def __init__(self):
        self._port = free_port()
        # Another site than podfit's 127.0.0.1, so that browsers apply their cross-site rules.
        self.issuer = f"http://localhost:{self._port}"
        self._app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self._app.before_request(self._check_pkce)
        self._app.before_request(self._check_one_authentication)
        self._app.after_request(self._alter)
        self._challenges = set()
        self.behave()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = make_server("127.0.0.1", self._port, self._app, threaded=True)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.shutdown()
        self._thread.join()

    def behave(self):
        self.spoil_token, self.spoil_discovery, self.spoil_userinfo = {}, {}, {}
        self.signing = {}  # a `key` and `algorithm` in place of the provider's own

    def register(self, podfit_url, method="client_secret_basic"):
        """Registers podfit as a client, and gives its settings."""
        wanted = {"redirect_uris": [f"{podfit_url}/oidc/callback/"], "token_endpoint_auth_method": method}
        client = requests.post(f"{self.issuer}/oauth2/clients", json=wanted, timeout=60).json()
        return {
            "PODFIT_OIDC_ISSUER": self.issuer,
            "PODFIT_OIDC_CLIENT_ID": client["client_id"],
            "PODFIT_OIDC_CLIENT_SECRET": client["client_secret"],
        }

    def describe(self, subject, **claims):
        requests.put(f"{self.issuer}/users/{subject}", json=claims, timeout=60).raise_for_status()

    def sign_on(self, page, subject):
        """From podfit's sign-in page in a browser, through the provider's form, and back."""
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()
        page.wait_for_url(lambda url: not url.startswith(self.issuer))

    def _check_pkce(self):
        request = flask.request
        if request.path == "/oauth2/authorize" and request.args.get("code_challenge_method") == "S256":
            self._challenges.add(request.args["code_challenge"])
        if request.path == "/oauth2/token":
            digest = sha256(request.form.get("code_verifier", "").encode()).digest()
            if urlsafe_b64encode(digest).rstrip(b"=").decode() not in self._challenges:
                return {"error": "invalid_grant"}, 400
        return None

    def _check_one_authentication(self):
        """As Okta does: a client names itself in the header or in the body, never in both."""
        request = flask.request
        if request.path == "/oauth2/token" and request.authorization and "client_id" in request.form:
            return {"error": "invalid_request"}, 400
        return None

    def _alter(self, response):
        path = flask.request.path
        changes = {"/.well-known/openid-configuration": self.spoil_discovery, "/userinfo": self.spoil_userinfo}
        if response.mimetype == "text/html":
            # Its style sheet is on the internet, and it has no icon.
            response.data = re.sub(rb"<link[^>]*>", b'<link rel="icon" href="data:,">', response.data)
        elif path in changes:
            response.data = flask.json.dumps(_changed(response.json, changes[path]))
        elif path == "/oauth2/token" and response.status_code == 200 and (self.spoil_token or self.signing):
            response.data = flask.json.dumps(response.json | {"id_token": self._spoiled(response.json["id_token"])})
        return response

    def _spoiled(self, token):
        claims = _changed(jwt.decode(token, options={"verify_signature": False}), self.spoil_token)
        own = jwt.PyJWK(flask.g.oidc_provider_mock_storage.jwk.as_dict(is_private=True))
        signing = {"key": own.key, "algorithm": "RS256"} | self.signing
        return jwt.encode(claims, headers={"kid": own.key_id}, **signing)


def _changed(fields, changes):
    return {name: value for name, value in (fields | changes).items() if value is not None}
