"""Tests of Word .docx files."""

from indexer.ingest.readers.dispatch import read_document
from tests.support.factories import make_zip

DOCX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
WORD_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def make_part(root_tag, content):
    return f"<w:{root_tag} {WORD_NAMESPACE}>{content}</w:{root_tag}>"


def make_run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def test_body_footnotes_and_header_are_extracted():
    deleted_run = "<w:r><w:tab/><w:delText>struck</w:delText></w:r>"
    body = f'<w:p><w:pPr><w:pStyle w:val="Titel"/></w:pPr>{make_run("Plan")}</w:p>'
    body += f"<w:p>{make_run('sp')}{make_run('lit')}{deleted_run}{make_run('word')}</w:p>"
    data = make_zip(
        {
            "word/header1.xml": make_part("hdr", f"<w:p>{make_run('top')}</w:p>"),
            "word/document.xml": make_part("document", body),
            "word/footnotes.xml": make_part("footnotes", f"<w:p>{make_run('note')}</w:p>"),
            "word/styles.xml": make_part("styles", '<w:style w:styleId="Titel"><w:name w:val="Title"/></w:style>'),
        }
    )
    document = read_document(data, DOCX_MEDIA_TYPE, "")
    assert document.title == "Plan"
    assert document.blocks == ["Plan", "split word", "note", "top"]
