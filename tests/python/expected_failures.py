def reason_for(case):
    return None
