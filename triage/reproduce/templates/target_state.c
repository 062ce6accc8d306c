
struct jitcheck_request request;
