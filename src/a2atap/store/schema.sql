-- Made from schema.py by its test, with UPDATE_DOCS=1.
CREATE TABLE runs ( id INTEGER NOT NULL, kind VARCHAR NOT NULL, at FLOAT NOT NULL, ended_at FLOAT, lost INTEGER NOT NULL, salt BLOB NOT NULL, settings VARCHAR NOT NULL, PRIMARY KEY (id) );
CREATE TABLE peers ( id INTEGER NOT NULL, run INTEGER NOT NULL, name VARCHAR NOT NULL, url VARCHAR NOT NULL, PRIMARY KEY (id) );
CREATE TABLE traces ( run INTEGER NOT NULL, mark VARCHAR NOT NULL, fingerprint VARCHAR NOT NULL, opaque BOOLEAN NOT NULL, length INTEGER NOT NULL, PRIMARY KEY (run, mark, fingerprint, opaque) ) WITHOUT ROWID;
CREATE TABLE exchanges ( id INTEGER NOT NULL, run INTEGER NOT NULL, peer VARCHAR NOT NULL, at FLOAT NOT NULL, ended VARCHAR NOT NULL, ended_at FLOAT, reason VARCHAR, rewritten VARCHAR, replayed BOOLEAN NOT NULL, verb VARCHAR NOT NULL, url VARCHAR NOT NULL, truncated BOOLEAN NOT NULL, is_push BOOLEAN NOT NULL, reply_head BLOB, original_head BLOB, headers BLOB NOT NULL, body BLOB NOT NULL, request_http_version VARCHAR, reply_http_version VARCHAR, PRIMARY KEY (id) );
CREATE TABLE frames ( id INTEGER NOT NULL, exchange INTEGER NOT NULL, is_original BOOLEAN NOT NULL, at FLOAT NOT NULL, form INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (id) );
CREATE TABLE rulings ( id INTEGER NOT NULL, run INTEGER NOT NULL, call INTEGER NOT NULL, point VARCHAR NOT NULL, decision VARCHAR NOT NULL, is_enforced BOOLEAN NOT NULL, rule VARCHAR NOT NULL, reason VARCHAR NOT NULL, PRIMARY KEY (id) );
CREATE TABLE calls ( id INTEGER NOT NULL, run INTEGER NOT NULL, peer VARCHAR NOT NULL, method VARCHAR NOT NULL, version VARCHAR NOT NULL, binding VARCHAR NOT NULL, tenant VARCHAR, status INTEGER, error VARCHAR, ended VARCHAR NOT NULL, task_id VARCHAR, delegation INTEGER, at FLOAT NOT NULL, first_event_at FLOAT, ended_at FLOAT, rewritten VARCHAR, replayed BOOLEAN NOT NULL, PRIMARY KEY (id) );
CREATE TABLE events ( id INTEGER NOT NULL, run INTEGER NOT NULL, call INTEGER NOT NULL, peer VARCHAR NOT NULL, kind VARCHAR NOT NULL, task_id VARCHAR, state VARCHAR, at FLOAT NOT NULL, task INTEGER, delegation INTEGER, text VARCHAR, PRIMARY KEY (id) );
CREATE TABLE tasks ( id INTEGER NOT NULL, run INTEGER NOT NULL, peer VARCHAR NOT NULL, task_id VARCHAR NOT NULL, context_id VARCHAR, state VARCHAR, stamp FLOAT, polls INTEGER NOT NULL, delegation INTEGER, at FLOAT NOT NULL, ended_at FLOAT, PRIMARY KEY (id) );
CREATE TABLE transitions ( id INTEGER NOT NULL, run INTEGER NOT NULL, task INTEGER NOT NULL, call INTEGER NOT NULL, peer VARCHAR NOT NULL, task_id VARCHAR NOT NULL, from_state VARCHAR, to_state VARCHAR NOT NULL, via VARCHAR NOT NULL, at FLOAT NOT NULL, PRIMARY KEY (id) );
CREATE TABLE delegations ( id INTEGER NOT NULL, run INTEGER NOT NULL, peer VARCHAR NOT NULL, call INTEGER NOT NULL, caller VARCHAR, parent INTEGER, link VARCHAR, task INTEGER, task_id VARCHAR, state VARCHAR, error VARCHAR, turns INTEGER NOT NULL, at FLOAT NOT NULL, ended_at FLOAT, text VARCHAR, PRIMARY KEY (id) );
CREATE TABLE cards ( id INTEGER NOT NULL, run INTEGER NOT NULL, call INTEGER NOT NULL, peer VARCHAR NOT NULL, name VARCHAR, signature VARCHAR NOT NULL, at FLOAT NOT NULL, PRIMARY KEY (id) );
CREATE INDEX ix_frames_exchange ON frames (exchange);
CREATE INDEX ix_events_task ON events (task);
CREATE INDEX ix_tasks_task_id ON tasks (run, peer, task_id);
CREATE INDEX ix_transitions_task ON transitions (task);
CREATE INDEX ix_delegations_parent ON delegations (parent) WHERE parent IS NOT NULL;
