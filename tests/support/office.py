"""Helpers for tests that create office files."""

import io
import subprocess
import zipfile

from tests.support.requirements import find_program


def save_to_bytes(document):
    """Return the file content of an openpyxl workbook or a python-pptx presentation."""
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def read_zip_members(data):
    """Return a dict that maps the name of each member of the ZIP archive `data` to its content."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def convert_with_libreoffice(path, output_format, output_directory):
    """Convert the file at `path` to `output_format`. LibreOffice's user profile is created beside `path`."""
    profile_option = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = [find_program("soffice"), profile_option, "--convert-to", output_format, "--outdir", output_directory]
    subprocess.run([*command, path], check=True, capture_output=True)
