"""Every table, by whether a run's content can reach it, and a search of them all for a marker."""

WITH_CONTENT = {
    "engine_attachment",
    "engine_auditentry",
    "engine_cachedoutput",
    "engine_earlierresult",
    "engine_event",
    "engine_message",
    "engine_prunedeventkey",
    "engine_run",
    "engine_runsubject",
    "engine_startedfile",
    "engine_startkey",
    "engine_step",
    "engine_upload",
    "engine_uploadblock",
    "review_decision",
    "review_replay",
    "review_runtext",
    "review_task",
}
"""The test must get the marker into each of these."""

WITH_ROWS_OF_A_RUN = {
    "engine_eventattachment",
    "engine_eventwait",
    "engine_prunedattachment",
    "engine_runattachment",
    "engine_takenevent",
    "engine_textvector",
    "engine_tokenrun",
    "engine_unusedfolder",
    "engine_uploadattachment",
    "engine_uploadpiece",
    "review_alert",
    "review_decisionattachment",
    "review_guestlink",
    "review_mention",
    "review_taskattachment",
}
"""These hold links, numbers or bytes that no search would recognise. They must end up empty."""

WITHOUT_CONTENT = {
    *("auth_group", "auth_group_permissions", "auth_permission"),
    *("django_admin_log", "django_content_type", "django_migrations", "django_session", "sqlite_sequence"),
    *("engine_attempttally", "engine_meterreading", "engine_gate", "engine_slot", "engine_turn"),
    *("engine_database_identity", "engine_storagestate", "engine_requirement", "engine_lane"),
    *("engine_flow", "engine_flowdraft", "engine_flowversion", "engine_withdrawnthreshold"),
    *("engine_callback", "engine_inboundwebhook", "engine_schedule", "engine_scheduleattachment"),
    *("engine_example", "engine_exampleset"),  # An admin imports these. No run writes to them.
    "engine_trainedmodel",  # Erasure names the models, and leaves them.
    *("review_certificate", "review_channel", "review_guestmail", "review_retraining"),
    *("review_queue", "review_queue_members"),
    *("toolsnode_site_identity", "toolsnode_site_signinattempt", "toolsnode_site_token"),
    "toolsnode_site_token_flows",
    *("engine_endedruntally", "engine_usagetally"),  # Sums by day, flow, node and model.
    *("toolsnode_site_user", "toolsnode_site_user_groups", "toolsnode_site_user_user_permissions"),
}


def tables_with(marker, cursor, tables):
    known = WITH_CONTENT | WITH_ROWS_OF_A_RUN | WITHOUT_CONTENT
    unknown = sorted(set(tables) - known)
    assert not unknown, f"Have erasure cover {unknown}, and then list each in this module."
    return {
        table
        for table in tables
        if any(marker in _text(cell) for row in rows_of(table, cursor) for cell in row)
    }


def rows_of(table, cursor):
    cursor.execute(f'SELECT * FROM "{table}"')
    return cursor.fetchall()


def files_with(marker, paths):
    return [path for path in paths if path.is_file() and marker.encode() in path.read_bytes()]


def _text(cell):
    return bytes(cell).decode("latin-1") if isinstance(cell, bytes | memoryview) else str(cell)
