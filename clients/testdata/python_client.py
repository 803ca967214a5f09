"""Uses Tidemark through PyMySQL, and through SQLAlchemy's reflection and expressions."""

import datetime as dt
import os
import warnings
from decimal import Decimal
from pathlib import Path

import pymysql
import sqlalchemy as sa

DATABASE = os.environ["DB_NAME"]
LOGIN = {
    "host": os.environ["DB_HOST"],
    "port": int(os.environ["DB_PORT"]),
    "user": os.environ["DB_USER"],
    "password": os.environ["DB_PASSWORD"],
    "database": DATABASE,
}
if authority := os.environ["DB_AUTHORITY"]:
    LOGIN |= {"ssl_ca": authority, "ssl_verify_cert": True, "ssl_verify_identity": True}

THING = {
    "id": 1, "flag": 1, "tiny": -128, "small": 32767, "big": -(2**63), "huge": str(2**127 - 1),
    "ratio": 0.25, "mass": 1.5e300, "price": Decimal("-12345678901234567890.1230"),
    "born": dt.date(2024, 2, 29), "seen": dt.datetime(2031, 12, 31, 23, 59, 58, 123456),
    "code": "ab", "name": "O'Neil \\ \"東京\" 🙂", "body": "two\nlines; %s ?",
    "tags": '["a", "b"]', "counts": '{"k":1}', "spot": '{"x":1, "y":"up"}', "doc": '{"a":[1,null]}', "bag": '{"b":{"c":"d"}}',
}


def expect(got, want):
    assert repr(got) == repr(want), f"\n got {got!r}\nwant {want!r}"


def error_of(action):
    try:
        action()
    except pymysql.MySQLError as error:
        return error.args[0]


def use_pymysql():
    expect(error_of(lambda: pymysql.connect(**LOGIN | {"password": "wrong"})), 1045)
    with pymysql.connect(**LOGIN) as connection, connection.cursor(pymysql.cursors.DictCursor) as cursor:
        cursor.execute(Path("table.sql").read_text())
        blank = dict.fromkeys(THING) | {"id": 2}
        insert = f"INSERT INTO things VALUES ({', '.join(f'%({name})s' for name in THING)})"
        expect(cursor.executemany(insert, [THING, blank]), 2)
        connection.commit()
        cursor.execute("SELECT * FROM things WHERE name = %s OR id IN %s ORDER BY id", (THING["name"], (2, 3)))
        expect(cursor.fetchall(), [THING, blank])
        cursor.execute("SELECT timediff(seen, %s) AS span FROM things WHERE born = %s", ("2031-12-31 22:00:00", THING["born"]))
        expect(cursor.fetchone(), {"span": dt.timedelta(hours=1, minutes=59, seconds=58, microseconds=123456)})

        connection.begin()
        cursor.execute("INSERT INTO things (id) VALUES (9)")
        connection.rollback()
        expect(cursor.execute("SELECT id FROM things WHERE id = 9"), 0)
        expect(error_of(lambda: cursor.execute("SELECT * FROM absent")), 1146)
        expect(error_of(lambda: cursor.execute("CREATE TABLE unseen.t (a INT)")), 1142)
        cursor.execute("CREATE VIEW named AS SELECT id, name FROM things")
        connection.ping(reconnect=False)


def use_sqlalchemy():
    # Its MySQL dialect reads SHOW CREATE TABLE, and warns of each type and clause that MySQL lacks.
    warnings.simplefilter("ignore", sa.exc.SAWarning)
    engine = sa.create_engine("mysql+pymysql://", connect_args=LOGIN)
    inspector = sa.inspect(engine)
    schemas = inspector.get_schema_names()
    assert DATABASE in schemas and "unseen" not in schemas, schemas
    expect((inspector.get_table_names(), inspector.get_view_names()), (["things"], ["named"]))
    expect((inspector.has_table("things"), inspector.has_table("absent")), (True, False))
    expect([column["name"] for column in inspector.get_columns("named")], ["id", "name"])

    things = sa.Table("things", sa.MetaData(), autoload_with=engine)
    expect([str(name) for name in things.columns.keys()], list(THING))
    expect((things.c.id.nullable, things.c.id.comment, things.c.name.nullable), (False, "the key", True))
    expect((things.c.price.type.precision, things.c.price.type.scale, things.c.name.type.length), (24, 4, 40))
    for name, kind in {
        "id": sa.Integer, "big": sa.BigInteger, "mass": sa.Double, "price": sa.Numeric,
        "born": sa.Date, "seen": sa.DateTime, "code": sa.CHAR, "body": sa.String, "doc": sa.JSON,
    }.items():
        assert isinstance(things.c[name].type, kind), (name, things.c[name].type)

    with engine.begin() as connection:
        connection.execute(things.insert(), [{"id": 3, "price": Decimal("0.5"), "doc": {"n": 7}}])
        expect(connection.execute(things.update().where(things.c.id == 3).values(name="third")).rowcount, 1)
        query = sa.select(things.c.name, things.c.price, things.c.doc).where(things.c.price > 0).limit(5)
        expect([tuple(row) for row in connection.execute(query)], [("third", Decimal("0.5000"), {"n": 7})])

    notes = sa.Table("notes", sa.MetaData(), sa.Column("id", sa.BigInteger, primary_key=True), sa.Column("text", sa.String(20)))
    notes.create(engine, checkfirst=True)
    with engine.begin() as connection:
        connection.execute(notes.insert(), [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}])
        expect(connection.scalar(sa.select(sa.func.count()).select_from(notes)), 2)


use_pymysql()
use_sqlalchemy()
print("passed")
