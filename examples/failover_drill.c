// Breaks a lane under a message, and shows what ucxft tells a runtime about it. One process plays
// both ends.
//
//   cc failover_drill.c $(pkg-config --cflags --libs ucxft) -o failover_drill
//   UCX_TLS=tcp UCX_NET_DEVICES=lo ./failover_drill

#include <stdio.h>
#include <stdlib.h>
#include <ucxft/ucxft.h>

static ucp_worker_h workers[2];

static void check(ucs_status_t status) {
  if (status != UCS_OK) {
    fprintf(stderr, "failover_drill: %s\n", ucs_status_string(status));
    exit(1);
  }
}

static void wait_for(ucs_status_ptr_t request) {
  if (!UCS_PTR_IS_PTR(request)) {
    check(UCS_PTR_STATUS(request));
    return;
  }
  while (ucp_request_check_status(request) == UCS_INPROGRESS) {
    ucp_worker_progress(workers[0]);
    ucp_worker_progress(workers[1]);
  }
  check(ucp_request_check_status(request));
  ucp_request_free(request);
}

static void on_event(void* arg, const ucxft_event_t* event) {
  (void)arg;
  printf("%s on %s: %s, %.1f ms\n", event->type == UCXFT_EVENT_FAILOVER ? "failover" : "recovery",
         event->rail, event->cause, event->seconds * 1000);
}

static void print_lane(void* arg, const ucxft_lane_t* lane) {
  (void)arg;
  printf("lane to %s on %s: generation %u, %s\n", lane->peer, lane->rail, lane->generation,
         lane->state == UCXFT_LANE_HEALTHY ? "healthy" : "not healthy");
}

static void print_rail(void* arg, const ucxft_rail_t* rail) {
  (void)arg;
  printf("rail %s: %llu bytes sent, %llu failovers\n", rail->name,
         (unsigned long long)rail->bytes_sent, (unsigned long long)rail->failovers);
}

int main(void) {
  const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  const ucp_worker_params_t worker_params = {0};
  const ucp_request_param_t plain = {0};
  ucp_context_h context;
  check(ucp_init(&params, NULL, &context));
  check(ucp_worker_create(context, &worker_params, &workers[0]));
  check(ucp_worker_create(context, &worker_params, &workers[1]));
  check(ucxft_worker_set_event_callback(workers[0], on_event, NULL));

  ucp_address_t* address;
  size_t length;
  check(ucp_worker_get_address(workers[1], &address, &length));
  const ucp_ep_params_t ep_params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                     .address = address};
  ucp_ep_h ep;
  check(ucp_ep_create(workers[0], &ep_params, &ep));
  ucp_worker_release_address(workers[1], address);

  for (int sent = 1; sent <= 3; ++sent) {
    int received = 0;
    ucs_status_ptr_t sending = ucp_tag_send_nbx(ep, &sent, sizeof(sent), 0, &plain);
    if (sent == 2) {
      check(ucxft_ep_invalidate_lane(ep, NULL));
    }
    wait_for(ucp_tag_recv_nbx(workers[1], &received, sizeof(received), 0, 0, &plain));
    wait_for(sending);
    wait_for(ucp_ep_flush_nbx(ep, &plain));
    printf("received %d\n", received);
  }
  check(ucxft_ep_visit_lanes(ep, print_lane, NULL));
  check(ucxft_worker_visit_rails(workers[0], print_rail, NULL));

  wait_for(ucp_ep_close_nbx(ep, &plain));
  ucp_worker_destroy(workers[0]);
  ucp_worker_destroy(workers[1]);
  ucp_cleanup(context);
  return 0;
}
