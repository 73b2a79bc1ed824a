"""The Flask application: its settings, its headers and its error pages."""

import logging
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, current_app, g, render_template, request
from flask_babel import Babel, get_locale
from flask_babel import gettext as _
from flask_wtf.csrf import CSRFError
from sqlalchemy import exc
from werkzeug.exceptions import HTTPException

from tread.formats.errors import TreadError
from tread.intake import api, charts, lead, observe, review, staff, volunteer, words
from tread.intake.web import MAX_FILE_BYTES, csrf, limiter, wants_json
from tread.study.folder import Study
from tread.study.objects import StorageError
from tread.study.photos import WithdrawnError

log = logging.getLogger(__name__)

ENVELOPE_BYTES = 64 * 1024  # what a form adds to its file
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # a volunteer's address is their key
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}


def create_app(study: Study, *, behind_proxy: bool = False, **config: Any) -> Flask:
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=study.settings()["secret"],
        SESSION_COOKIE_NAME="tread",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=behind_proxy,
        MAX_CONTENT_LENGTH=MAX_FILE_BYTES + ENVELOPE_BYTES,
        MAX_FORM_PARTS=100,
        WTF_CSRF_TIME_LIMIT=None,  # making prints takes a while
        RATELIMIT_HEADERS_ENABLED=True,
        SEND_FILE_MAX_AGE_DEFAULT=3600,
        BABEL_TRANSLATION_DIRECTORIES=str(study.folder / "translations"),
    )
    app.config.update(config)
    app.extensions.update(study=study, chores=threading.Event())
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.json.sort_keys = False  # type: ignore[attr-defined]
    observe.install(app)
    app.before_request(_refuse_nul)
    folders = Path(app.config["BABEL_TRANSLATION_DIRECTORIES"]).glob("*/LC_MESSAGES/messages.mo")
    languages = ["en", *(path.parts[-3] for path in folders)]
    Babel(app, locale_selector=lambda: request.accept_languages.best_match(languages))
    limiter.init_app(app)
    csrf.init_app(app)
    for area in (volunteer, staff, lead, review, api):
        app.register_blueprint(area.pages)
    app.jinja_env.globals.update(locale=get_locale, words=words, charts=charts)
    app.jinja_env.globals.update(max_file_bytes=MAX_FILE_BYTES, contact=_contact)
    app.register_error_handler(Exception, explain)
    app.after_request(_add_headers)
    return app


def _contact() -> str:
    """Whom volunteers can ask. A page that reports a failure must not wait for the catalogue."""
    if g.get("failed"):
        return ""
    with suppress(exc.SQLAlchemyError):
        return current_app.extensions["study"].settings().get("contact", "")
    return ""


def _refuse_nul() -> None:
    """PostgreSQL cannot hold this character, or even look for it."""
    if any("\0" in text for text in (request.path, *request.values.values())):
        abort(400)


def _add_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    if current_app.config["SESSION_COOKIE_SECURE"]:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response


def explain(error: Exception) -> Any:
    """Every failure is answered with what to do next."""
    headers = {}
    if isinstance(error, HTTPException):
        status = error.code or 500
        headers = {k: v for k, v in error.get_headers() if k != "Content-Type"}
    elif isinstance(error, StorageError | exc.OperationalError | exc.TimeoutError | OSError):
        log.error("storage failed", exc_info=error)
        status, headers = 503, {"Retry-After": "5"}
    elif isinstance(error, TreadError):
        status = 404 if isinstance(error, WithdrawnError) else 400
    else:
        log.error("request failed", exc_info=error)
        status = 500
    g.failed = status >= 500
    title, message = (_(text) for text in words.ERRORS.get(status, words.ERRORS[400]))
    if isinstance(error, CSRFError):
        message = _("This page has expired. Allow cookies, reload it and try again.")
    elif isinstance(error, TreadError) and status == 400:
        message = str(error)
    elif status == 413:
        message = words.too_large()
    if wants_json():
        return {"message": message}, status, headers
    return render_template("message.html", title=title, message=message), status, headers
