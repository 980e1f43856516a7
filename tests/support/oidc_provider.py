"""A small OpenID provider on loopback. It insists on PKCE and a nonce, and can misbehave."""

import secrets
import threading
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import unquote, urlencode

import flask
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug.serving import make_server

from tests.support.processes import free_port

_KEY_ID = "current"
_FORM = """<!doctype html><title>Sign on</title><link rel="icon" href="data:,">
<form method="post"><input name="sub" placeholder="sub"><button>Authorize</button></form>"""


class OidcProvider:
    """`spoil_token`, `spoil_discovery` and `spoil_userinfo` override fields of those answers; None removes one."""

    def __init__(self):
        self._port = free_port()
        # Another site than podfit's 127.0.0.1, so that browsers apply their cross-site rules.
        self.issuer = f"http://localhost:{self._port}"
        self._key = rsa.generate_private_key(65537, 2048)
        self._clients = {}
        self._claims = {}  # by subject
        self._requests = {}  # by code
        self._subjects = {}  # by access token
        self._app = flask.Flask(__name__)
        self._app.get("/.well-known/openid-configuration")(self._discovery)
        self._app.get("/keys")(self._keys)
        self._app.route("/authorize", methods=["GET", "POST"])(self._authorize)
        self._app.post("/token")(self._token)
        self._app.get("/userinfo")(self._userinfo)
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
        client_id = secrets.token_hex()
        # With characters that must be encoded in a header.
        secret = "" if method == "none" else f"{secrets.token_hex()}:%41+"
        self._clients[client_id] = {"method": method, "secret": secret, "callback": f"{podfit_url}/oidc/callback/"}
        return {
            "PODFIT_OIDC_ISSUER": self.issuer,
            "PODFIT_OIDC_CLIENT_ID": client_id,
            "PODFIT_OIDC_CLIENT_SECRET": secret,
        }

    def describe(self, subject, **claims):
        self._claims[subject] = claims

    def sign_on(self, page, subject):
        """From podfit's sign-in page in a browser, through the provider's form, and back."""
        page.get_by_role("link", name="Use single sign-on").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()
        page.wait_for_url(lambda url: not url.startswith(self.issuer))

    def _discovery(self):
        document = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
        }
        return _changed(document, self.spoil_discovery)

    def _keys(self):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return {"keys": [{"kid": "other", "kty": "unknown to podfit"}, key | {"kid": _KEY_ID}]}

    def _authorize(self):
        query, form = flask.request.args, flask.request.form
        assert query["redirect_uri"] == self._clients[query["client_id"]]["callback"]
        assert (query["response_type"], query["code_challenge_method"]) == ("code", "S256")
        assert "openid" in query["scope"].split()
        if flask.request.method == "GET":
            return _FORM
        if form.get("action") == "deny":
            answer = {"error": "access_denied"}
        else:
            answer = {"code": secrets.token_hex()}
            self._requests[answer["code"]] = query.to_dict() | {"sub": form["sub"]}
        return flask.redirect(f"{query['redirect_uri']}?{urlencode(answer | {'state': query['state']})}")

    def _token(self):
        form = flask.request.form
        # As Okta does: a client names itself in the header or in the body, never in both.
        if flask.request.authorization and "client_id" in form:
            return {"error": "invalid_request"}, 400
        if not (client_id := self._authenticated_client()):
            return {"error": "invalid_client"}, 401
        asked = self._requests.pop(form["code"], {})
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        proof = {"client_id": client_id, "redirect_uri": form["redirect_uri"], "code_challenge": challenge}
        if form["grant_type"] != "authorization_code" or not proof.items() <= asked.items():
            return {"error": "invalid_grant"}, 400
        access_token = secrets.token_hex()
        self._subjects[access_token] = asked["sub"]
        return {
            "token_type": "Bearer",
            "access_token": access_token,
            "expires_in": 60,
            "id_token": self._id_token(asked),
        }

    def _authenticated_client(self):
        if basic := flask.request.authorization:
            method, client_id, secret = "client_secret_basic", unquote(basic.username), unquote(basic.password)
        else:
            client_id, secret = flask.request.form["client_id"], flask.request.form.get("client_secret", "")
            method = "client_secret_post" if secret else "none"
        client = self._clients[client_id]
        return client_id if (client["method"], client["secret"]) == (method, secret) else None

    def _id_token(self, asked):
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": asked["client_id"], "nonce": asked["nonce"], "iat": now, "exp": now + 600}
        claims = _changed(self._about(asked["sub"]) | claims, self.spoil_token)
        signing = {"key": self._key, "algorithm": "RS256"} | self.signing
        key = signing["key"] and jwt.Key.load(signing["key"], signing["algorithm"])
        return jwt.encode(claims, key, signing["algorithm"], headers={"kid": _KEY_ID})

    def _userinfo(self):
        subject = self._subjects[flask.request.authorization.token]
        return _changed(self._about(subject), self.spoil_userinfo)

    def _about(self, subject):
        return self._claims.get(subject, {}) | {"sub": subject}


def _changed(fields, changes):
    return {name: value for name, value in (fields | changes).items() if value is not None}
