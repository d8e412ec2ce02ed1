-- A budget file that release 0.1.0 wrote, as dumped by SQLite. Its requests are made up.
PRAGMA application_id = 1280068930;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE budgets (
        name TEXT PRIMARY KEY, cap TEXT NOT NULL, currency TEXT NOT NULL, per TEXT NOT NULL,
        timezone TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "budgets" VALUES('search','100.00','USD','month','Asia/Seoul');
INSERT INTO "budgets" VALUES('won','50000','KRW','total','UTC');
CREATE TABLE holds (
        id INTEGER PRIMARY KEY, budget TEXT NOT NULL, period TEXT NOT NULL, state TEXT NOT NULL,
        reserved TEXT NOT NULL, amount TEXT NOT NULL, at INTEGER NOT NULL, expires INTEGER NOT NULL,
        pid INTEGER NOT NULL, note TEXT NOT NULL);
INSERT INTO "holds" VALUES(1,'search','2026-11','released','0.00650000','0',1794189600,1794193200,22260,'gpt-5.6-sol');
INSERT INTO "holds" VALUES(2,'search','2026-11','settled','0.00650000','0.000140',1794189600,1794193200,22260,'gpt-5.6-sol');
INSERT INTO "holds" VALUES(3,'search','2026-11','settled','0.00650000','0.000140',1794189600,1794193200,22260,'gpt-5.6-sol');
INSERT INTO "holds" VALUES(4,'search','2026-11','settled','0.002250','0.00009420',1794189600,1794193200,22260,'claude-sonnet-4-6');
INSERT INTO "holds" VALUES(5,'search','2026-11','open','0.002250','0.002250',1794189600,0,22260,'claude-sonnet-4-6 id_4 (it ended before its final usage was reported)');
INSERT INTO "holds" VALUES(6,'search','2026-11','settled','0.00650000','0.000140',1794189600,1794193200,22260,'gpt-5.6-sol');
INSERT INTO "holds" VALUES(7,'won','total','corrected','9000','1200.5',1794189600,1794193200,22260,'nightly');
INSERT INTO "holds" VALUES(8,'won','total','open','300','300',1794189600,1794193200,22260,'');
CREATE TABLE periods (
        budget TEXT, period TEXT, used TEXT NOT NULL, PRIMARY KEY (budget, period)) WITHOUT ROWID;
INSERT INTO "periods" VALUES('search','2026-11','0.00276420');
INSERT INTO "periods" VALUES('won','total','1500.5');
CREATE INDEX open_holds ON holds (budget, period) WHERE state = 'open';
COMMIT;
