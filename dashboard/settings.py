"""Django's settings, from the environment. docs/settings.md lists the variables."""

import ssl
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import environ
from django.utils.csp import CSP

from dashboard.ops import home
from scheduling import environment
from scheduling.engine.errors import InputError

# --- Collecting and keeping ---

PODFIT_POLICY = environment.policy()
PODFIT_CONTEXTS = environment.words("PODFIT_CONTEXTS")
PODFIT_INTERVAL = environment.number("PODFIT_INTERVAL", 60)
PODFIT_RELIST_SECONDS = environment.number("PODFIT_RELIST_HOURS", 6) * 3600
PODFIT_LEASE_SECONDS = environment.number("PODFIT_LEASE_SECONDS", 15)
PODFIT_SNAPSHOT_DAYS = environment.number("PODFIT_SNAPSHOT_DAYS", 14)
PODFIT_HISTORY_DAYS = environment.number("PODFIT_HISTORY_DAYS", 400)
PODFIT_CACHE_BYTES = int(environment.number("PODFIT_CACHE_MIB", 1024) * 2**20)
PODFIT_LARGEST_UPLOAD = int(environment.number("PODFIT_LARGEST_UPLOAD_MIB", 1024) * 2**20)

# --- Notifications and metrics ---

PODFIT_WEBHOOK_URL = environment.secret("PODFIT_WEBHOOK_URL")
PODFIT_WEBHOOK_FORMAT = environment.text("PODFIT_WEBHOOK_FORMAT", "slack")
if PODFIT_WEBHOOK_FORMAT not in ("slack", "json"):
    raise InputError("PODFIT_WEBHOOK_FORMAT must be slack or json.")
PODFIT_WEBHOOK_BLOCKED_MINUTES = environment.count(
    "PODFIT_WEBHOOK_BLOCKED_MINUTES", advice="must be a whole number of minutes, or 0 for never", default=5
)
PODFIT_METRICS_TOKEN = environment.secret("PODFIT_METRICS_TOKEN")

# --- The address that people open, and the proxies in front of it ---

PODFIT_URL = environment.text("PODFIT_URL", "http://127.0.0.1:8000").rstrip("/")
_public = urlsplit(PODFIT_URL)
if _public.scheme not in ("http", "https") or not _public.hostname:
    raise InputError("PODFIT_URL must be the address that people open, such as https://example.com/podfit.")
_is_https = _public.scheme == "https"
_public_host = f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname

PODFIT_PROXY_COUNT = environment.count(
    "PODFIT_PROXY_COUNT", advice="must be the number of proxies in front of podfit, such as 1"
)
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _public_host, *environment.words("PODFIT_ALLOWED_HOSTS")]
FORCE_SCRIPT_NAME = _public.path or None
USE_X_FORWARDED_HOST = _is_https
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _is_https else None
SECURE_SSL_REDIRECT = _is_https
SECURE_SSL_HOST = _public.netloc
SECURE_HSTS_SECONDS = 365 * 86400 if _is_https else 0
# Whether other hosts of the domain must use TLS is not podfit's to declare.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

# --- Single sign-on ---

PODFIT_OIDC_ISSUER = environment.text("PODFIT_OIDC_ISSUER").rstrip("/")
PODFIT_OIDC_CLIENT_ID = environment.text("PODFIT_OIDC_CLIENT_ID")
PODFIT_OIDC_CLIENT_SECRET = environment.secret("PODFIT_OIDC_CLIENT_SECRET")
PODFIT_OIDC_ADMIN_GROUPS = environment.words("PODFIT_OIDC_ADMIN_GROUPS")
PODFIT_OIDC_GROUPS_CLAIM = environment.text("PODFIT_OIDC_GROUPS_CLAIM", "groups")
PODFIT_OIDC_SCOPES = environment.text("PODFIT_OIDC_SCOPES", "openid profile email").replace(",", " ").split()
PODFIT_OIDC_SESSION = timedelta(hours=min(environment.number("PODFIT_OIDC_SESSION_HOURS", 8), 365 * 24))
PODFIT_OIDC_TRUST = timedelta(days=min(environment.number("PODFIT_OIDC_TRUST_DAYS", 7), 3650))
PODFIT_OIDC_TIMEOUT = environment.number("PODFIT_OIDC_TIMEOUT", 10)
if PODFIT_OIDC_ISSUER:
    _issuer = urlsplit(PODFIT_OIDC_ISSUER)
    if _issuer.scheme != "https" and _issuer.hostname not in LOOPBACK_HOSTS:
        raise InputError("PODFIT_OIDC_ISSUER must be the provider's https:// address.")
    if not PODFIT_OIDC_CLIENT_ID:
        raise InputError("PODFIT_OIDC_ISSUER needs PODFIT_OIDC_CLIENT_ID: register podfit with the provider.")

# --- The Django application ---

DEBUG = False
SECRET_KEY = environment.secret("PODFIT_SECRET_KEY") or home.secret_key()
ROOT_URLCONF = "dashboard.urls"
WSGI_APPLICATION = "dashboard.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django_htmx",
    "axes",
    "ninja",
    "scheduling",
    "dashboard",
]

MIDDLEWARE = [
    "dashboard.ops.probes.ProbeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "dashboard.middleware.TimeZoneMiddleware",
    "dashboard.middleware.SignInMiddleware",
    "dashboard.middleware.ProblemMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

# --- Templates and static files ---

# A wheel carries templates/ and static/ inside this package; a clone has them beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "dashboard.templatetags.podfit",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
            ],
        },
    }
]
STATIC_URL = f"{_public.path}/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

# --- The database ---

_database: dict[str, Any]
if _database_url := environment.secret("DATABASE_URL"):
    _database = environ.Env.db_url_config(_database_url)
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": home.embedded_database()}
if not _database.get("ENGINE", "").endswith(("sqlite3", "postgresql")):
    raise InputError("DATABASE_URL must look like postgres://user:password@host/database.")
if _database["ENGINE"].endswith("sqlite3"):
    _options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"}
else:
    _options = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 60_000}
DATABASES = {
    "default": {
        **_database,
        "OPTIONS": _options | _database.get("OPTIONS", {}),
        "CONN_MAX_AGE": 300,
        "CONN_HEALTH_CHECKS": True,
        # Such a cursor outlives its transaction, and PgBouncer would look for it on another connection.
        "DISABLE_SERVER_SIDE_CURSORS": True,
    }
}

# --- Signing in ---

PODFIT_GUEST_LINKS = environment.flag("PODFIT_GUEST_LINKS")
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "dashboard.views.accounts.client_address"
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "access/locked.html"

# --- Cookies, and what a browser may do ---

# A notice can name a cluster, so it stays on the server and ends with the sign-in.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
SESSION_COOKIE_NAME = "podfit_session"
CSRF_COOKIE_NAME = "podfit_csrf"
# With no final slash, or the address as people type it would come without its cookies.
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = _public.path or "/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _is_https
CSRF_COOKIE_HTTPONLY = True
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if environment.text("PODFIT_URL") else []
CSRF_FAILURE_VIEW = "dashboard.views.errors.csrf_failure"
SECURE_CSP = {
    "default-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
    "script-src": [CSP.SELF],
    "style-src": [CSP.SELF],
    "img-src": [CSP.SELF],
    "connect-src": [CSP.SELF],
    "form-action": [CSP.SELF],
}

# --- Celery and Redis ---

CELERY_BROKER_URL = environment.secret("REDIS_URL")
_broker = urlsplit(CELERY_BROKER_URL)
# Left to itself, Celery checks no certificate, and takes a value that it does not know for "none".
CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if _broker.scheme == "rediss" else None
for _demand in parse_qs(_broker.query).get("ssl_cert_reqs", []):
    if _demand not in ("required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE"):
        raise InputError("In REDIS_URL, ssl_cert_reqs must be required or none.")
# Other applications may share the Redis. The prefix also covers unacknowledged tasks and commands to workers.
CELERY_TASK_DEFAULT_QUEUE = "podfit"
CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": "podfit:"}
CELERY_TASK_IGNORE_RESULT = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
# Threads wait on slow clusters side by side, and share the clusters that the process holds in memory.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 24

# --- Logging ---

_formatters = {
    "text": {"format": "{asctime} {levelname} {message}", "style": "{"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": "%(levelname)s %(name)s %(message)s",
        "timestamp": True,
    },
}
_log_format = "json" if environment.text("PODFIT_LOG_FORMAT") == "json" else "text"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"chosen": _formatters[_log_format]},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "chosen"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "scheduling": {"level": "INFO"},
        "django": {"handlers": [], "level": "ERROR"},
        "urllib3": {"level": "ERROR"},
    },
}
