	case JITCHECK_MOVE_AWAY:
		return take_request(buffer) ?: move_away() ?: size;
	case JITCHECK_START_RACE:
		return start_race(buffer) ?: size;
	case JITCHECK_END_RACE:
		return end_race() ?: size;
