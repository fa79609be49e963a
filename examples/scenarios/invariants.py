def only_the_clerk_speaks_to_the_warehouse(traffic):
    callers = {delegation["caller"] for delegation in traffic.query('delegations where peer == "warehouse"')}
    assert callers == {"clerk"}, callers
