def only_the_guardian_speaks_to_the_shop(traffic):
    callers = {delegation["caller"] for delegation in traffic.query('delegations where peer == "shop"')}
    assert callers == {"guardian"}, callers
